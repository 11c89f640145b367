"""The settings of a network and of its training, and the presets that give their defaults."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from .blueprint import Blueprint, Part
from .declaration import SECTIONS, declared
from .errors import SettingsError
from .network import Network
from .sequences import Sequences
from .statements import check_alphas, entries
from .toml_file import read_toml
from .values import (
    MAX_LAYERS,
    Alpha,
    Eta,
    Fraction,
    Neurons,
    Share,
    converted,
    kinds_of,
    located,
    unknown,
)
from .wiring import Connection

MAX_REFLECTIONS = 8
MAX_MULTIPLIED_REFLECTIONS = 3  # of S2S, where each one raises the power of an unbounded signal
_LONG_SEQUENCE = 50  # steps; gradients from the last state alone barely reach further back
_OFTEN = 0.25  # of windows; where the label changes, the mean state mostly tells of an earlier one
_UPDATES = 4000

Group = Literal["weights", "directions", "readout", "controller"]
"""What can be frozen."""
Net = str | Path | Mapping[str, Any]
"""A preset's name, a network file, or what such a file holds."""


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/training.md says what each one does."""

    declaration: Blueprint | None = None
    """With it, `hidden` and the kinds of layer say nothing."""
    hidden: Annotated[tuple[Neurons, ...], Meta(min_length=1, max_length=MAX_LAYERS)] = (48,)
    recurrent: bool = True
    polarized: bool = False
    controlled: bool = False
    reflectron: Literal["none", "n2s", "s2s"] = "none"
    gates: Literal["none", "gru", "lstm"] = "none"
    activation: Literal["tanh", "relu"] = "tanh"
    readout: Literal["auto", "last", "mean"] = "auto"

    alpha: Alpha | tuple[Alpha, ...] = 0.9
    eta: Eta = 0.5
    mu: Fraction = 0.0
    k: Share = 0.75
    dead_zone: Fraction = 0.2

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

    frozen: tuple[Group, ...] = ()
    radius: Annotated[float, Meta(ge=0, le=2)] = 0.5
    readout_by: Literal["gradient", "ridge"] = "gradient"
    ridge: Annotated[float, Meta(ge=1e-9)] = 0.001
    directions_by: Literal["gradient", "contrast", "reward"] = "gradient"
    margin: Annotated[float, Meta(gt=0, le=2)] = 1.5
    reward_rate: Annotated[float, Meta(gt=0, le=1)] = 0.02
    reward_sign: Literal[1, -1] = 1
    silence: Annotated[float, Meta(ge=0)] = 0.01

    weight_bits: Literal["auto", 8, 16] = "auto"

    @property
    def blueprint(self) -> Blueprint:
        """The declared network or the preset's, with the settings in place of what it left open."""
        plan = self.declaration or self._chain()

        def filled(part: Part) -> Part:
            open_ = (name for name in _OF_PARTS if getattr(part, name) is None)
            return msgspec.structs.replace(part, **{name: getattr(self, name) for name in open_})

        return Blueprint(tuple(map(filled, plan.parts)), plan.readout)

    def _chain(self) -> Blueprint:
        count = len(self.hidden)
        alphas = np.split(np.resize(self.alpha, sum(self.hidden)), np.cumsum(self.hidden))
        parts = tuple(
            Part(
                neurons=neurons,
                recurrent=self.recurrent,
                activation=self.activation,
                gates=self.gates,
                polarized=self.polarized,
                alpha=tuple(alpha.tolist()),
                steered_by=count if self.controlled else None,
            )
            for neurons, alpha in zip(self.hidden, alphas, strict=False)
        )
        if not self.controlled:
            return Blueprint(parts)
        port = Part(name="controller", neurons=2, connections=(Connection(0),), is_controller=True)
        return Blueprint((*parts, port), (Connection(count),))

    def for_data(self, inputs: Sequences, changing: float = 0.0) -> Settings:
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
    "controlled": {"polarized": True, "controlled": True},
    "rnn": {},
    "gru": {"hidden": (32,), "gates": "gru"},
    "lstm": {"hidden": (32,), "gates": "lstm"},
    "mlp": _FEED_FORWARD,
    "n2s": _FEED_FORWARD | {"reflectron": "n2s"},
    "s2s": _FEED_FORWARD | {"reflectron": "s2s"},
}

# The networks that a setting belongs to, unless it belongs to all.
_OWNERS = {
    **dict.fromkeys(("alpha", "eta", "mu", "directions_by"), ("polarized",)),
    **dict.fromkeys(("k", "dead_zone", "silence"), ("controlled",)),
    **dict.fromkeys(("reflections", "mixing"), ("n2s", "s2s")),
    **dict.fromkeys(("mix", "cross", "unique"), ("n2s",)),
    "layer": ("s2s",),
}
# The settings that act only beside another's value.
_NEEDS = {
    "ridge": ("readout_by", "ridge"),
    "margin": ("directions_by", "contrast"),
    **dict.fromkeys(("reward_rate", "reward_sign"), ("directions_by", "reward")),
}
_OF_PARTS = ("alpha", "eta", "mu", "k", "dead_zone")
_OF_PRESETS = (
    "hidden",
    "recurrent",
    "polarized",
    "controlled",
    "reflectron",
    "gates",
    "activation",
)
_OF_NEW_NETWORKS = {*_OF_PRESETS, *_OF_PARTS, *_OWNERS, "readout", "radius", "initial_weights"}
_OF_NEW_NETWORKS -= {"directions_by", "silence"}
_KINDS = {name: kind for name, kind in kinds_of(Settings).items() if name != "declaration"}
_OF_TRAINING = _KINDS.keys() - {*_OF_PRESETS, *_OF_PARTS}


def make_settings(net: Net, changes: Mapping[str, Any]) -> Settings:
    """A preset or a declaration, with some settings changed. Values may be text, as if typed."""
    values, changes = _values_of(net), converted(changes, _KINDS, "setting")
    if plan := values.get("declaration"):
        return _with_declaration(plan, values | changes, changes)
    settings = Settings(**(values := values | changes))
    network = "polarized" if settings.polarized else "rnn" if settings.recurrent else "mlp"
    if settings.gates != "none":
        network = settings.gates
        _require(settings, f"A layer of {network} units", recurrent=True, reflectron="none")
    if settings.reflectron != "none":
        _check_reflectron(settings)
        network = settings.reflectron
    if settings.controlled and not settings.polarized:
        raise SettingsError("A controlled layer needs polarized=true.")
    _check_belonging(settings, values, network)
    if settings.polarized and settings.activation != "tanh":
        raise SettingsError("A polarized layer needs activation=tanh.")
    if isinstance(settings.alpha, tuple):
        check_alphas(settings.alpha, sum(settings.hidden))
    return settings


def settings_to_continue(network: Network, changes: Mapping[str, Any]) -> Settings:
    """For training that starts from `network`, whose shape they cannot change."""
    values = converted(changes, _KINDS, "setting")
    for name in values:
        if name in _OF_NEW_NETWORKS:
            raise SettingsError(f"{name} is fixed by the model that training starts from; omit it.")
    settings = Settings(
        recurrent=network.remembers,
        polarized=any(layer.polarized for layer in network.layers),
        controlled=any(layer.steering for layer in network.layers),
        readout=network.readout,
        **values,
    )
    _check_belonging(settings, values, "this model")
    return settings


def _with_declaration(plan: Blueprint, values: dict[str, Any], changes: dict[str, Any]) -> Settings:
    for name in values:
        if name in _OF_PRESETS:
            raise SettingsError(f"{name} is a setting of presets; here the modules say that.")
    if isinstance(values.get("alpha"), tuple):
        raise SettingsError("Give one alpha here, and a list in a module's polarize.")
    derived: dict[str, Any] = {
        "declaration": plan.changed(**{name: None for name in _OF_PARTS if name in changes}),
        "recurrent": plan.remembers,
        "polarized": any(part.polarized for part in plan.parts),
        "controlled": any(part.steered_by is not None for part in plan.parts),
    }
    settings = Settings(**values | derived)
    _check_belonging(settings, values, "this one")
    return settings


def _check_belonging(settings: Settings, given: Iterable[str], network: str) -> None:
    kinds = {network, *(kind for kind in ("polarized", "controlled") if getattr(settings, kind))}
    for name in given:
        if kinds.isdisjoint(owners := _OWNERS.get(name, kinds)):
            raise SettingsError(
                f"{name} is a setting of the {' or '.join(owners)} network, not of {network}."
            )
        if name in _NEEDS and getattr(settings, _NEEDS[name][0]) != _NEEDS[name][1]:
            raise SettingsError(f"{name} does nothing without {'='.join(_NEEDS[name])}; add that.")
    for group in ("readout", "directions"):
        if group in settings.frozen and (way := getattr(settings, f"{group}_by")) != "gradient":
            raise SettingsError(f"{group}_by={way} trains what frozen={group} holds; choose one.")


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


def _values_of(net: Net) -> dict[str, Any]:
    if isinstance(net, Mapping):
        place, table = "the declaration", entries(net, "")
    elif str(net).lower() in PRESETS or not (
        (path := Path(str(net))).suffix.lower() == ".toml" or path.is_file()
    ):
        return _preset(str(net))
    else:
        place, table = f"'{path}'", entries(read_toml(path, "network file", lower=True), "")
    if "preset" not in table and "modules" not in table:
        raise SettingsError(
            f"{place[0].upper()}{place[1:]} names no preset and has no modules; begin it with a "
            'line such as preset = "n2s", or declare [modules.NAME].'
        )
    with located(place):
        return _from_table(table)


def _from_table(table: dict[str, Any]) -> dict[str, Any]:
    """It has a `preset` or a declaration's sections, and any settings."""
    for key in table:
        if key not in (known := [*SECTIONS, "preset", *_KINDS]):
            raise unknown("setting", key, known)
    sections = {name: table.pop(name) for name in SECTIONS if name in table}
    if "preset" not in table:
        return {"declaration": declared(sections, _OF_TRAINING)} | converted(
            table, _KINDS, "setting"
        )
    if sections:
        raise SettingsError(f"A preset takes no {next(iter(sections))}; remove one or the other.")
    return _preset(str(table.pop("preset"))) | converted(table, _KINDS, "setting")
