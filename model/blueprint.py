"""A network's layers and wiring, before it has any weights."""

from typing import Literal

import msgspec

from .wiring import Connection, reads_last_step


class Part(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What becomes one `Layer`. Where a value is None, the setting of that name holds."""

    name: str = ""
    neurons: int
    connections: tuple[Connection, ...] = ()
    recurrent: bool = False
    activation: Literal["tanh", "relu", "linear"] = "tanh"
    gates: Literal["none", "gru", "lstm"] = "none"
    is_controller: bool = False

    polarized: bool = False
    alpha: float | tuple[float, ...] | None = None
    eta: float | None = None
    mu: float | None = None

    steered_by: int | None = None
    k: float | None = None
    dead_zone: float | None = None


class Blueprint(msgspec.Struct, frozen=True):
    parts: tuple[Part, ...]
    readout: tuple[Connection, ...] = ()

    @property
    def remembers(self) -> bool:
        """Whether any activations reach the next step."""
        return any(
            part.recurrent or reads_last_step(index, part.connections)
            for index, part in enumerate(self.parts)
        )

    def changed(self, **values: object) -> Blueprint:
        """With these values in every part."""
        parts = (msgspec.structs.replace(part, **values) for part in self.parts)
        return Blueprint(tuple(parts), self.readout)
