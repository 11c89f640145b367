"""The statements that declare a network, each checked on its own. See docs/networks.md."""

import re
import reprlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from .errors import SettingsError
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
    plain_name,
    unknown,
)

INPUT, READOUT = "input", "readout"
MAX_INPUTS = 16384
MAX_CONNECTIONS = 256
MAX_ALTERNATIVES = 8

Texts = Annotated[tuple[str, ...], Meta(max_length=MAX_CONNECTIONS)]
Port = Literal["polarization", "gate", "select"]
_NAME = r"[^\W\d][\w-]{0,31}"
_RANGE = re.compile(r"\s*([0-9]{1,9})\s*(?::\s*([0-9]{1,9})\s*)?")


class Polarize(msgspec.Struct):
    alpha: Alpha | tuple[Alpha, ...] | None = None
    eta: Eta | None = None
    mu: Fraction | None = None


class Module(msgspec.Struct):
    neurons: Neurons
    recurrent: bool = True
    activation: Literal["tanh", "relu"] = "tanh"
    gates: Literal["none", "gru", "lstm"] = "none"
    polarize: Any = None
    """Once read, a `Polarize` or None."""


class Controller(msgspec.Struct):
    port: Port
    observe: Texts = (INPUT,)
    width: Neurons | None = None
    hidden: Annotated[tuple[Neurons, ...], Meta(max_length=MAX_LAYERS)] = ()
    recurrent: bool = False


class ControlStatement(msgspec.Struct):
    controller: str
    polarization: Texts = ()
    gate: Texts = ()
    select: Texts = ()
    k: Share | None = None
    dead_zone: Fraction | None = None
    hard: bool | None = None

    @property
    def ports(self) -> list[str]:
        return [port for port in ("polarization", "gate", "select") if getattr(self, port)]


class Origin(NamedTuple):
    """The input or a module, or some elements of it."""

    name: str
    elements: tuple[int, ...] | None = None


class Pathway(NamedTuple):
    origin: Origin
    target: str


def entries(table: Any, example: str) -> dict[str, Any]:
    """A table by its plain keys."""
    if not isinstance(table, Mapping):
        raise SettingsError(f"{reprlib.repr(table)} is not a table; write one, such as {example}.")
    found: dict[str, Any] = {}
    for key, value in table.items():
        if plain_name(key) in found:
            raise SettingsError(f"'{key}' is there twice; remove or rename one.")
        found[plain_name(key)] = value
    return found


def _read[Statement: msgspec.Struct](kind: type[Statement], table: Any, example: str) -> Statement:
    values = converted(entries(table, example), kinds_of(kind), "key")
    for field in msgspec.structs.fields(kind):
        if field.required and field.name not in values:
            raise SettingsError(f"{field.name} is missing; add it, as in {example}.")
    return kind(**values)


def check_name(name: str) -> None:
    if name in (INPUT, READOUT):
        raise SettingsError(f"The name '{name}' is that of the network's {name}; choose another.")
    if not re.fullmatch(_NAME, name):
        raise SettingsError("A name is a letter and up to 31 more letters, digits or _; rename it.")


def read_module(table: Any) -> Module:
    module = _read(Module, table, "{ neurons = 48 }")
    if module.polarize is None or module.polarize is False:
        module.polarize = None
    else:
        with located("polarize"):
            given = {} if module.polarize is True else module.polarize
            module.polarize = _read(Polarize, given, "{ alpha = 0.9 }")
        alpha = module.polarize.alpha
        if isinstance(alpha, tuple):
            check_alphas(alpha, module.neurons)
        if module.activation != "tanh" or module.gates != "none":
            raise SettingsError("A polarized module needs activation = tanh, and no gates.")
    if module.gates != "none" and not (module.recurrent and module.activation == "tanh"):
        raise SettingsError(
            f"A module of {module.gates} units needs recurrent = true and activation = tanh."
        )
    return module


def check_alphas(alpha: tuple[float, ...], neurons: int) -> None:
    if len(alpha) != neurons:
        raise SettingsError(
            f"alpha has {len(alpha)} values for {neurons} neurons; "
            "give one value, or one for each neuron."
        )


def read_controller(table: Any) -> Controller:
    controller = _read(Controller, table, '{ port = "gate" }')
    if controller.port == "polarization" and controller.width not in (None, 2):
        raise SettingsError(
            f"A polarization port has width 2, not {controller.width}; write width = 2."
        )
    if not controller.observe:
        raise SettingsError("It observes nothing; name the input or a module in observe.")
    if controller.recurrent and not controller.hidden:
        raise SettingsError("Only its hidden layers can be recurrent; add one, as in hidden = 8.")
    return controller


def read_control(table: Any) -> ControlStatement:
    control = _read(ControlStatement, table, '{ controller = "steering", polarization = "cells" }')
    if len(control.ports) != 1:
        raise SettingsError("Name what is controlled by one of polarization, gate and select.")
    for key, port in (("k", "polarization"), ("dead_zone", "polarization"), ("hard", "select")):
        if getattr(control, key) is not None and control.ports != [port]:
            raise SettingsError(f"{key} belongs to {port}, not to {control.ports[0]}; remove it.")
    if control.select and not 2 <= len(control.select) <= MAX_ALTERNATIVES:
        raise SettingsError(
            f"select takes a list of 2 to {MAX_ALTERNATIVES} pathways, not {len(control.select)}."
        )
    return control


def read_origin(text: str, modules: Mapping[str, Module]) -> Origin:
    """Such as `cells`, `input[2]` or `input[0:2, 5]`."""
    word, bracket, rest = text.strip().partition("[")
    if (name := plain_name(word)) != INPUT and name not in modules:
        raise unknown("module", word.strip(), [INPUT, *modules])
    if not bracket:
        return Origin(name)
    size = modules[name].neurons if name in modules else MAX_INPUTS
    elements: list[int] = []
    for each in rest.removesuffix("]").split(","):
        if not (rest.endswith("]") and (match := _RANGE.fullmatch(each))):
            raise SettingsError(f"Choose elements as in {name}[0], {name}[0, 2] or {name}[0:2].")
        first = int(match[1])
        end = int(match[2] or first + 1)
        if end <= first:
            raise SettingsError(f"{first}:{end} is empty; a range stops before its second number.")
        if end > size:
            raise SettingsError(f"{name} has no element {end - 1}; choose from 0 to {size - 1}.")
        elements += range(first, end)
        if len(elements) > size:
            break
    if len(set(elements)) < len(elements):
        raise SettingsError(f"An element of {name} is chosen twice; choose each once.")
    return Origin(name, tuple(sorted(elements)))


def read_pathway(text: str, modules: Mapping[str, Module]) -> Pathway:
    origin, *targets = text.replace("→", "->").split("->")
    if len(targets) != 1:
        raise SettingsError('A pathway has one arrow, as in "input -> cells".')
    if plain_name(origin) == READOUT or plain_name(targets[0]) == INPUT:
        raise SettingsError("Pathways lead from the input and to the readout; turn it round.")
    if (target := plain_name(targets[0])) != READOUT and target not in modules:
        raise unknown("module", targets[0].strip(), [*modules, READOUT])
    return Pathway(read_origin(origin, modules), target)
