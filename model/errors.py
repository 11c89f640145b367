"""Errors whose message is meant for the user: one sentence with the cause and the mend."""


class AxoncoreError(Exception):
    """Base of every error that axoncore raises on purpose."""


class DataError(AxoncoreError, ValueError):
    """The data cannot be read, or does not suit the model."""


class SettingsError(AxoncoreError, ValueError):
    """A setting or argument is unknown or out of range."""


class ModelFileError(AxoncoreError):
    """A model file is missing, damaged or from a newer release, or cannot be imported."""


class CompileError(AxoncoreError):
    """A float network has no faithful fixed-point form."""


class FitError(AxoncoreError):
    """A model needs more of some resource than the engine has."""


class LinkError(AxoncoreError):
    """The engine cannot be reached, or has stopped answering."""


class GatewareError(LinkError):
    """The engine answers, but was built from another design."""


class ToolError(AxoncoreError):
    """An outside tool is missing or failed."""


class TimingError(AxoncoreError):
    """A build does not reach its clock."""


class MismatchError(AxoncoreError):
    """An engine's results differ from the golden model's."""
