"""The settings of a network and of its training, and the presets that give their defaults."""

import difflib
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, inspect

from .errors import SettingsError
from .sequences import Sequences

MAX_NEURONS = 4096
_LONG_SEQUENCE = 50  # steps; gradients from the last state alone barely reach further back
_UPDATES = 4000

Alpha = Annotated[float, Meta(ge=0, lt=2)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/training.md says what each one does."""

    hidden: Annotated[
        tuple[Annotated[int, Meta(ge=1, le=MAX_NEURONS)], ...], Meta(min_length=1, max_length=64)
    ] = (48,)
    recurrent: bool = True
    polarized: bool = False
    activation: Literal["tanh", "relu"] = "tanh"
    readout: Literal["auto", "last", "mean"] = "auto"

    alpha: Alpha | tuple[Alpha, ...] = 0.9
    eta: Annotated[float, Meta(gt=0, le=1)] = 0.5
    mu: Fraction = 0.0

    task: Literal["auto", "classification", "regression"] = "auto"
    seed: Annotated[int, Meta(ge=0)] = 0
    epochs: Literal["auto"] | Annotated[int, Meta(ge=0)] = "auto"
    batch: Annotated[int, Meta(ge=1)] = 32
    learning_rate: Annotated[float, Meta(gt=0)] = 0.01
    weight_decay: Annotated[float, Meta(ge=0)] = 0.1
    noise: Annotated[float, Meta(ge=0)] = 1.0
    smoothing: Fraction = 0.1

    weight_bits: Literal["auto", 8, 16] = "auto"

    def for_data(self, inputs: Sequences) -> "Settings":
        """With `readout` and `epochs` chosen, where they were left to the data."""
        chosen: dict[str, Any] = {}
        if self.readout == "auto":
            forgetful = not self.recurrent and inputs.longest > 1
            long = np.median(inputs.lengths) > _LONG_SEQUENCE
            chosen["readout"] = "mean" if forgetful or long else "last"
        if self.epochs == "auto":
            chosen["epochs"] = min(max(_UPDATES * self.batch // len(inputs), 10), 400)
        return msgspec.structs.replace(self, **chosen)


PRESETS: dict[str, dict[str, Any]] = {
    "polarized": {"polarized": True},
    "rnn": {},
    "mlp": {"hidden": (16, 8), "recurrent": False},
}


def make_settings(preset: str, changes: Mapping[str, Any]) -> Settings:
    """A preset with some settings changed. Values may be text, as typed on a command line."""
    if preset.lower() not in PRESETS:
        raise SettingsError(f"There is no network '{preset}'; choose from {', '.join(PRESETS)}.")
    kinds = {field.name: field.type for field in msgspec.structs.fields(Settings)}
    values = dict(PRESETS[preset.lower()])
    for key, value in changes.items():
        name = key.strip().lower().replace("-", "_")
        if name not in kinds:
            choices = difflib.get_close_matches(name, kinds, 1) or kinds
            raise SettingsError(f"There is no setting '{key}'; try {', '.join(choices)}.")
        try:
            values[name] = msgspec.convert(_plain(name, value), kinds[name], strict=False)
        except msgspec.ValidationError as error:
            raise SettingsError(
                f"{name} cannot be {value!r}; it takes {_allowed(kinds[name])}."
            ) from error
        if values[name] == math.inf:
            raise SettingsError(f"{name} must be finite.")
    settings = Settings(**values)

    if settings.polarized and settings.activation != "tanh":
        raise SettingsError("A polarized layer needs activation=tanh.")
    if isinstance(settings.alpha, tuple) and len(settings.alpha) != sum(settings.hidden):
        raise SettingsError(
            f"alpha has {len(settings.alpha)} values for {sum(settings.hidden)} neurons; "
            "give one value, or one for each neuron."
        )
    if not settings.polarized and (stray := {"alpha", "eta", "mu"} & values.keys()):
        raise SettingsError(f"{min(stray)} is a setting of the polarized network, not of {preset}.")
    return settings


def _allowed(kind: Any) -> str:
    """A setting's type, in words."""

    def words(kind: Any) -> str:
        if isinstance(kind, inspect.UnionType):
            return ", or ".join(map(words, kind.types))
        if isinstance(kind, inspect.LiteralType):
            return " or ".join(map(str, kind.values))
        if isinstance(kind, inspect.VarTupleType):
            return f"a list with {words(kind.item_type)} in each place"
        if isinstance(kind, inspect.BoolType):
            return "true or false"
        signs = {">=": kind.ge, ">": kind.gt, "<=": kind.le, "<": kind.lt}
        bounds = " and ".join(f"{sign} {at}" for sign, at in signs.items() if at is not None)
        return f"a {'whole ' * isinstance(kind, inspect.IntType)}number {bounds}"

    return words(inspect.type_info(kind))


def _plain(name: str, value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str):
        parts = [_number(part.strip()) for part in value.lower().strip(" []()").split(",")]
        value = parts if len(parts) > 1 else parts[0]
    if name == "hidden" and not isinstance(value, list | tuple):
        return [value]
    return value


def _number(text: str) -> int | float | str:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text
