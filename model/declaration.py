"""Check that a network's statements fit together, and put its layers in order."""

import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import combinations, pairwise
from typing import Any

from .blueprint import Blueprint, Part
from .errors import SettingsError
from .statements import (
    INPUT,
    READOUT,
    ControlStatement,
    Origin,
    Pathway,
    Polarize,
    Texts,
    check_name,
    entries,
    read_control,
    read_controller,
    read_module,
    read_origin,
    read_pathway,
)
from .values import MAX_LAYERS, MAX_NEURONS, converted, located, plain_name, unknown
from .wiring import Connection, Control, Rule

SECTIONS = ("modules", "connections", "controllers", "control")


def declared(sections: Mapping[str, Any], settings: Collection[str]) -> Blueprint:
    """`sections` are some of SECTIONS, as TOML gives them. `settings` are keys that stand apart."""
    return _Declaration(sections, settings).blueprint()


class _Declaration:
    def __init__(self, sections: Mapping[str, Any], settings: Collection[str]) -> None:
        self._top_keys = {*settings, "connections"}
        self.modules = self._named("modules", sections, read_module)
        self.controllers = self._named("controllers", sections, read_controller)
        if not self.modules:
            raise SettingsError("There are no modules; declare one, such as [modules.cells].")
        self.observed: dict[str, list[Origin]] = {}
        for name, controller in self.controllers.items():
            with located(f"controllers.{name}"):
                if name in self.modules:
                    raise SettingsError("A module has the same name; rename one.")
                self.observed[name] = [read_origin(x, self.modules) for x in controller.observe]
                _check_apart(self.observed[name])
        self.pathways = self._pathways(sections.get("connections"))

        self.widths: dict[str, int] = {}
        self.steered: dict[str, ControlStatement] = {}
        self.scaled: dict[Pathway, tuple[str, Rule, int]] = {}
        statements = sections.get("control", [])
        statements = statements if isinstance(statements, list | tuple) else [statements]
        for number, table in enumerate(statements, 1):
            with located(f"control {number}"):
                self._add(self._read(table, read_control))
        self._check_use()

    def _named[T](
        self, section: str, sections: Mapping[str, Any], read: Callable[[Any], T]
    ) -> dict[str, T]:
        with located(section):
            found = entries(sections.get(section, {}), f"[{section}.NAME]")
            if len(found) > MAX_LAYERS:
                raise SettingsError(f"There are {len(found):,}; keep to {MAX_LAYERS}.")
        for name, table in found.items():
            with located(f"{section}.{name[:40]}"):
                check_name(name)
                if not isinstance(table, Mapping):
                    raise SettingsError(f"Its keys belong under a name, as in [{section}.NAME].")
                found[name] = self._read(table, read)
        return found

    def _read[T](self, table: Any, read: Callable[[Any], T]) -> T:
        """TOML puts a line that is added at the end of a file into its last table."""
        for key in table if isinstance(table, Mapping) else ():
            if plain_name(key) in self._top_keys:
                raise SettingsError(f"{key} belongs to the whole network; move it to the top.")
        return read(table)

    def _pathways(self, given: Any) -> list[Pathway]:
        if given is None:
            return [Pathway(Origin(a), b) for a, b in pairwise([INPUT, *self.modules, READOUT])]
        pathways: list[Pathway] = []
        for text in converted({"connections": given}, {"connections": Texts}, "key")["connections"]:
            with located(f"connection {reprlib.repr(text)}"):
                origin, target = pathway = read_pathway(text, self.modules)
                if origin.name == target and self.modules[target].recurrent:
                    raise SettingsError(
                        f"{target} is recurrent already; remove this, or set recurrent = false."
                    )
                for earlier in pathways:
                    if earlier.target == target:
                        _check_apart([earlier.origin, origin])
                pathways.append(pathway)
        return pathways

    def _add(self, control: ControlStatement) -> None:
        name, (port,) = plain_name(control.controller), control.ports
        if name not in self.controllers:
            raise unknown("controller", control.controller, self.controllers)
        controller, control.controller = self.controllers[name], name
        if controller.port != port:
            raise SettingsError(
                f"{name} has a {controller.port} port; give it a controller with port = {port}."
            )
        targets = getattr(control, port)
        width = 2 if port == "polarization" else len(targets)
        if (known := self.widths.setdefault(name, controller.width or width)) != width:
            raise SettingsError(
                f"{name} has a port of width {known}; give it as many pathways, not {width}."
            )
        rule: Rule = "gate" if port == "gate" else "hard" if control.hard else "soft"
        for output, text in enumerate(targets):
            if port == "polarization":
                self._steer(text, control)
                continue
            if (pathway := read_pathway(text, self.modules)) not in self.pathways:
                raise SettingsError(f"'{text}' is not among the connections; add it there.")
            if pathway in self.scaled:
                raise SettingsError(
                    f"'{text}' is controlled by {self.scaled[pathway][0]} already; "
                    "a pathway takes one controller."
                )
            self.scaled[pathway] = name, rule, output

    def _steer(self, text: str, control: ControlStatement) -> None:
        if (name := plain_name(text)) not in self.modules:
            raise unknown("module", text, self.modules)
        if self.modules[name].polarize is None:
            raise SettingsError(f"{name} is not polarized; add polarize to modules.{name}.")
        if name in self.steered:
            raise SettingsError(
                f"{name} is steered by {self.steered[name].controller} already; "
                "a polarized module takes one controller."
            )
        self.steered[name] = control

    def _check_use(self) -> None:
        """Everything must lie on a way from the input to the readout."""
        for name in self.controllers:
            if name not in self.widths:
                with located(f"controllers.{name}"):
                    raise SettingsError("It controls nothing; add a [[control]], or remove it.")
        carrying = [(origin.name, target) for origin, target in self.pathways]
        edges = carrying + [(x.name, name) for name, seen in self.observed.items() for x in seen]
        edges += [(name, pathway.target) for pathway, (name, _, _) in self.scaled.items()]
        edges += [(control.controller, name) for name, control in self.steered.items()]
        fed, heard = _reached(INPUT, carrying), _reached(READOUT, [(b, a) for a, b in edges])
        for name in self.modules:
            with located(f"modules.{name}"):
                if name not in fed:
                    raise SettingsError(f'No input reaches it; connect it: "input -> {name}".')
                if name not in heard:
                    raise SettingsError(
                        f'Nothing of it reaches the readout; connect it: "{name} -> readout".'
                    )

    def _scaling(self, target: str) -> list[str]:
        """The controllers of the pathways into `target`."""
        return [name for path, (name, _, _) in self.scaled.items() if path.target == target]

    def _order(self) -> list[str]:
        """Each module comes after what it needs, and a loop starts at its first declared one."""
        edges = {(origin.name, target) for origin, target in self.pathways}
        for name in self.modules:
            edges |= {(x.name, name) for each in self._scaling(name) for x in self.observed[each]}
        order: list[str] = []
        waiting = list(self.modules)
        while waiting:
            edges = {(a, b) for a, b in edges if a not in order}
            after = {name: _reached(name, edges) for name in waiting}
            name = next(a for a in waiting if all(b in after[a] for b in waiting if a in after[b]))
            waiting.remove(name)
            order += [*self._scaling(name), name]
        return list(dict.fromkeys([*order, *self.controllers]))

    def blueprint(self) -> Blueprint:
        sizes: dict[str, int] = {}
        for name in self._order():
            if name in self.modules:
                sizes[name] = self.modules[name].neurons
            else:
                sizes |= {f"{name}.{k}": n for k, n in enumerate(self.controllers[name].hidden, 1)}
                sizes[name] = self.widths[name]
        if len(sizes) > MAX_LAYERS or sum(sizes.values()) > MAX_NEURONS:
            raise SettingsError(
                f"The network has {len(sizes):,} layers and {sum(sizes.values()):,} neurons; "
                f"keep to {MAX_LAYERS} and {MAX_NEURONS:,}."
            )
        layers = {name: index for index, name in enumerate([INPUT, *sizes], -1)}
        parts = [
            (self._module if name in self.modules else self._controller)(name, neurons, layers)
            for name, neurons in sizes.items()
        ]
        return Blueprint(tuple(parts), self._into(READOUT, layers))

    def _into(self, target: str, layers: Mapping[str, int]) -> tuple[Connection, ...]:
        controls = {x: Control(layers[by], rule, k) for x, (by, rule, k) in self.scaled.items()}
        return tuple(
            Connection(layers[path.origin.name] + 1, path.origin.elements, controls.get(path))
            for path in self.pathways
            if path.target == target
        )

    def _module(self, name: str, neurons: int, layers: Mapping[str, int]) -> Part:
        module, control = self.modules[name], self.steered.get(name)
        polarize = module.polarize or Polarize()
        return Part(
            name=name,
            neurons=neurons,
            connections=self._into(name, layers),
            recurrent=module.recurrent,
            activation=module.activation,
            gates=module.gates,
            polarized=module.polarize is not None,
            alpha=polarize.alpha,
            eta=polarize.eta,
            mu=polarize.mu,
            steered_by=layers[control.controller] if control else None,
            k=control.k if control else None,
            dead_zone=control.dead_zone if control else None,
        )

    def _controller(self, name: str, neurons: int, layers: Mapping[str, int]) -> Part:
        """One layer of it."""
        owner, _, number = name.partition(".")
        controller = self.controllers[owner]
        connections = [Connection(layers[name])]
        if number == "1" or not controller.hidden:
            connections = [Connection(layers[x.name] + 1, x.elements) for x in self.observed[owner]]
        return Part(
            name=name,
            neurons=neurons,
            connections=tuple(connections),
            recurrent=controller.recurrent and bool(number),
            activation="tanh" if number or controller.port == "polarization" else "linear",
            is_controller=True,
        )


def _check_apart(origins: Iterable[Origin]) -> None:
    for a, b in combinations(origins, 2):
        if a.name == b.name and not (
            a.elements and b.elements and set(a.elements).isdisjoint(b.elements)
        ):
            raise SettingsError(f"The same part of {a.name} is read twice; read each part once.")


def _reached(start: str, edges: Collection[tuple[str, str]]) -> set[str]:
    found = {start}
    while more := {b for a, b in edges if a in found} - found:
        found |= more
    return found
