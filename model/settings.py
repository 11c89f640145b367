"""The settings of a network and of its training, and the presets that give their defaults."""

import difflib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, inspect

from .errors import SettingsError
from .sequences import Sequences
from .toml_file import read_toml

MAX_NEURONS = 4096
MAX_REFLECTIONS = 8
MAX_MULTIPLIED_REFLECTIONS = 3  # of S2S, where each one raises the power of an unbounded signal
_LONG_SEQUENCE = 50  # steps; gradients from the last state alone barely reach further back
_OFTEN = 0.25  # of windows; where the label changes, the mean state mostly tells of an earlier one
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
    reflectron: Literal["none", "n2s", "s2s"] = "none"
    gates: Literal["none", "gru", "lstm"] = "none"
    activation: Literal["tanh", "relu"] = "tanh"
    readout: Literal["auto", "last", "mean"] = "auto"

    alpha: Alpha | tuple[Alpha, ...] = 0.9
    eta: Annotated[float, Meta(gt=0, le=1)] = 0.5
    mu: Fraction = 0.0

    reflections: Annotated[int, Meta(ge=0, le=MAX_REFLECTIONS)] = 1
    mixing: Literal["additive", "multiplicative"] = "additive"
    mix: Literal["outputs", "inputs"] = "outputs"
    cross: bool = False
    unique: bool = False
    layer: Literal["half", "full"] = "half"

    task: Literal["auto", "classification", "regression"] = "auto"
    seed: Annotated[int, Meta(ge=0)] = 0
    epochs: Literal["auto"] | Annotated[int, Meta(ge=0)] = "auto"
    batch: Annotated[int, Meta(ge=1)] = 32
    initial_weights: Literal["auto", "small", "unit"] = "auto"
    optimiser: Literal["adamw", "sgd"] = "adamw"
    learning_rate: Annotated[float, Meta(gt=0)] = 0.01
    weight_decay: Annotated[float, Meta(ge=0)] = 0.1
    noise: Annotated[float, Meta(ge=0)] = 1.0
    smoothing: Fraction = 0.1

    weight_bits: Literal["auto", 8, 16] = "auto"

    def for_data(self, inputs: Sequences, changing: float = 0.0) -> "Settings":
        """With `readout` and `epochs` chosen, where they were left to the data.

        `changing` is the share of windows within which the label changes.
        """
        chosen: dict[str, Any] = {}
        if self.readout == "auto":
            forgetful = not self.recurrent and inputs.longest > 1
            long = np.median(inputs.lengths) > _LONG_SEQUENCE
            steady = changing <= _OFTEN
            chosen["readout"] = "mean" if forgetful or (long and steady) else "last"
        if self.epochs == "auto":
            chosen["epochs"] = min(max(_UPDATES * self.batch // len(inputs), 10), 400)
        return msgspec.structs.replace(self, **chosen)


_FEED_FORWARD = {"hidden": (16, 8), "recurrent": False}
PRESETS: dict[str, dict[str, Any]] = {
    "polarized": {"polarized": True},
    "rnn": {},
    "gru": {"hidden": (32,), "gates": "gru"},
    "lstm": {"hidden": (32,), "gates": "lstm"},
    "mlp": _FEED_FORWARD,
    "n2s": _FEED_FORWARD | {"reflectron": "n2s"},
    "s2s": _FEED_FORWARD | {"reflectron": "s2s"},
}

# The networks that a setting belongs to, unless it belongs to all.
_OWNERS = {
    **dict.fromkeys(("alpha", "eta", "mu"), ("polarized",)),
    **dict.fromkeys(("reflections", "mixing"), ("n2s", "s2s")),
    **dict.fromkeys(("mix", "cross", "unique"), ("n2s",)),
    "layer": ("s2s",),
}
_KINDS = {field.name: field.type for field in msgspec.structs.fields(Settings)}


def make_settings(net: str | Path, changes: Mapping[str, Any]) -> Settings:
    """A preset or a TOML file, with some settings changed. Values may be text, as if typed."""
    path = Path(net)
    is_file = str(net).lower() not in PRESETS and (path.suffix.lower() == ".toml" or path.is_file())
    values = (_from_file(path) if is_file else _preset(str(net))) | _converted(changes)
    settings = Settings(**values)
    network = "polarized" if settings.polarized else "rnn" if settings.recurrent else "mlp"
    if settings.gates != "none":
        network = settings.gates
        _require(settings, f"A layer of {network} units", recurrent=True, reflectron="none")
    if settings.reflectron != "none":
        _check_reflectron(settings)
        network = settings.reflectron
    for name in values:
        if network not in (owners := _OWNERS.get(name, (network,))):
            raise SettingsError(
                f"{name} is a setting of the {' or '.join(owners)} network, not of {network}."
            )
    if settings.polarized and settings.activation != "tanh":
        raise SettingsError("A polarized layer needs activation=tanh.")
    if isinstance(settings.alpha, tuple) and len(settings.alpha) != sum(settings.hidden):
        raise SettingsError(
            f"alpha has {len(settings.alpha)} values for {sum(settings.hidden)} neurons; "
            "give one value, or one for each neuron."
        )
    return settings


def _require(settings: Settings, what: str, **values: Any) -> None:
    for name, needed in (values | {"polarized": False, "activation": "tanh"}).items():
        if getattr(settings, name) != needed:
            raise SettingsError(f"{what} needs {name}={str(needed).lower()}.")


def _check_reflectron(settings: Settings) -> None:
    _require(settings, "A Reflectron layer", recurrent=False)
    if settings.reflectron == "n2s" and settings.cross and min(settings.hidden) == 1:
        raise SettingsError(
            "cross takes the mean of a layer's other units, so each layer needs at least 2."
        )
    multiplied = (settings.reflectron, settings.mixing) == ("s2s", "multiplicative")
    if multiplied and settings.reflections > MAX_MULTIPLIED_REFLECTIONS:
        raise SettingsError(
            f"reflections cannot be {settings.reflections} in a multiplicative s2s, whose signals "
            f"grow with each; take at most {MAX_MULTIPLIED_REFLECTIONS}, or mixing=additive."
        )


def _preset(name: str) -> dict[str, Any]:
    if name.lower() not in PRESETS:
        raise SettingsError(
            f"There is no network '{name}'; choose from {', '.join(PRESETS)}, or give a .toml file."
        )
    return PRESETS[name.lower()]


def _from_file(path: Path) -> dict[str, Any]:
    """A file has the key `preset` and any settings, in any letter case."""
    table = read_toml(path, "network file", lower=True)
    if "preset" not in table:
        raise SettingsError(
            f"'{path}' names no preset; begin it with a line such as preset = \"n2s\"."
        )
    try:
        return _preset(str(table.pop("preset"))) | _converted(table)
    except SettingsError as error:
        raise SettingsError(f"In '{path}': {error}") from error


def _converted(changes: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for key, value in changes.items():
        name = key.strip().lower().replace("-", "_")
        if name not in _KINDS:
            choices = difflib.get_close_matches(name, _KINDS, 1) or _KINDS
            raise SettingsError(f"There is no setting '{key}'; try {', '.join(choices)}.")
        try:
            values[name] = msgspec.convert(_plain(name, value), _KINDS[name], strict=False)
        except msgspec.ValidationError as error:
            raise SettingsError(
                f"{name} cannot be {value!r}; it takes {_allowed(_KINDS[name])}."
            ) from error
        if values[name] == math.inf:
            raise SettingsError(f"{name} must be finite.")
    return values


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
