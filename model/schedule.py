"""The program: a fixed order of layers and streams, with every wait worked out beforehand."""

from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import groupby

from .graph import Dense, Graph, Source
from .matrix import Run, Shape, even
from .program import Opcode, instructions, wait_max
from .spec import EngineSpec

Instruction = tuple[Opcode, dict[str, int]]

# A run is cut into more instructions where that lets its first columns start earlier: once for
# every half group of rows, and not for rows so old that they have surely finished.
_WAIT_PIECES = 4


class ValueMap:
    """Where each vector lives in a tile's value memory.

    The engine writes activations to consecutive addresses, so their order here is the program's:
    by phase, then operation, then turn. A recurrent network has two phases, each reading what
    the other wrote. Records of inputs, one for each step, fill the rest.
    """

    def __init__(self, graph: Graph, turns: int) -> None:
        self.turns = turns
        self.phases = 2 if graph.recurrent else 1
        self._widths = [even(width) for width in graph.widths[: 1 + len(graph.hidden)]]
        self.phase_size = turns * sum(self._widths[1:])
        self.records = self.phases * self.phase_size
        self.record_size = turns * self._widths[0]

    def address(self, vector: int, phase: int, turn: int) -> int:
        start = self.records
        if vector:
            start = phase % self.phases * self.phase_size
            start += self.turns * sum(self._widths[1:vector])
        return start + turn * self._widths[vector]


@dataclass(frozen=True)
class Placed:
    """An operation with its places in the engine's memories."""

    shape: Shape
    weights: int
    first_row: int
    polarized_layer: int
    first_neuron: int


def schedule(
    operations: list[Placed], values: ValueMap, spec: EngineSpec, *, early: bool
) -> list[Instruction]:
    """Each layer runs for all turns before the next, so one stream's latency hides in another.

    A run of beats is cut where that lets it start `early`.
    """
    scheduler = _Scheduler(values, spec, _WAIT_PIECES if early else 1)
    # The program is a loop: going round once first shows what its start has to wait for.
    for _ in range(2):
        program = []
        for phase in range(values.phases):
            wrap = phase == values.phases - 1
            for vector, placed in enumerate(operations, 1):
                program += scheduler.hand_over(placed.shape.op)
                for turn in range(values.turns):
                    again = bool(placed.shape.op.reflection) and turn < values.turns - 1
                    layer = {
                        "weights": placed.weights,
                        "first_row": placed.first_row,
                        "turn": turn,
                        "polarized_layer": placed.polarized_layer + turn // spec.layer_slots,
                        "rewind": again or (wrap and vector == len(operations)),
                    }
                    program.append((Opcode.LAYER, layer))
                    program += scheduler.layer(placed.shape, vector, phase, turn)
            stride = values.record_size % spec.values  # a lone record may fill the memory
            program.append((Opcode.STEP, {"stride": stride, "wrap": wrap}))
    return program


class _Scheduler:
    def __init__(self, values: ValueMap, spec: EngineSpec, wait_pieces: int) -> None:
        self._values, self._wait_max = values, wait_max(spec)
        self._most_beats = 1 << instructions(spec)[Opcode.MAC]["more_beats"]
        self._wait_grain, self._wait_pieces = max(spec.lanes, 8) // 2, wait_pieces
        self._issued = 0
        self._written: dict[int, int] = {}  # by address: rows issued, up to the one that writes it
        self._finished = 0  # rows that earlier waits have seen finish
        self._queues: dict[str, deque[int]] = defaultdict(deque)  # the same, for each entry
        self._late_echo = 0  # the same, for the latest to take an echo after its activation
        self._reflecting: bool | None = (
            None  # whether such rows were the last to use what is shared
        )

    def hand_over(self, op: Dense) -> list[Instruction]:
        """Reflecting rows and the update of p share memories and a multiplier, and take turns."""
        if not (op.reflection or op.polarization or op.steers is not None):
            return []
        before, self._reflecting = self._reflecting, bool(op.reflection)
        if before in (None, self._reflecting):
            return []
        self._finished = self._issued
        return [(Opcode.DRAIN, {})]

    def layer(self, shape: Shape, vector: int, phase: int, turn: int) -> list[Instruction]:
        op, program = shape.op, []
        per_neuron = op.weight_bits // 8
        ends = [self._issued + shape.measures + (k + 1) * per_neuron for k in range(op.neurons)]
        needs = deque(zip(ends, self._needs(op, ends), strict=True))
        for rows, runs in zip(shape.groups, shape.runs, strict=True):
            reads = []
            for run in runs:
                reads += self._read(op.sources[run.source], run, phase, turn)
            # The rows leave after the group's last instruction, so that one waits for them.
            last = reads[-1][1]
            while needs and needs[0][0] <= self._issued + rows:
                last["wait"] = min(last["wait"], self._allowed(needs.popleft()[1]))
            self._finished = max(self._finished, self._issued - last["wait"])
            last["rows"] = rows
            self._issued += rows
            program += reads
        if op.activation:
            start = self._values.address(vector, phase, turn)
            self._written.update(enumerate(ends, start))
        return program

    def _needs(self, op: Dense, ends: list[int]) -> list[int]:
        """For each neuron, the rows that must have finished before the output stage takes it.

        Those are the ones that fill its queues, and any that take an echo at a later point of the
        pipeline than it does.
        """
        needs = [0] * op.neurons
        if how := op.reflection:
            if how.echo in ("added", "gain"):
                needs = [self._late_echo] * op.neurons
            elif how.echo:
                self._late_echo = ends[-1]
            for name, (takes, gives) in how.queues.items():
                if takes:
                    needs = [max(need, self._queues[name].popleft()) for need in needs]
                if gives:
                    self._queues[name].extend(ends)
        return needs

    def _allowed(self, needed: int) -> int:
        """How many rows may be unfinished, if the first `needed` may not."""
        most = self._wait_max
        return min(self._issued - needed, most) if needed > self._finished else most

    def _read(self, source: Source, run: Run, phase: int, turn: int) -> list[Instruction]:
        start = self._values.address(source.vector, phase - source.delayed, turn)
        step = run.columns.step
        waits = {
            column: self._allowed(
                max(self._written.get(start + column + k, 0) for k in range(step))
            )
            for column in run.columns
        }

        def piece(column: int) -> tuple[int, int]:
            age = min(waits[column] // self._wait_grain, self._wait_pieces - 1)
            return age, column // step // self._most_beats

        program = []
        for _, group in groupby(run.columns, piece):
            columns = list(group)
            mac = {
                "source": start + columns[0],
                "in_record": source.vector == 0,
                "paired": run.paired,
                "more_beats": len(columns) - 1,
                "wait": min(waits[column] for column in columns),
                "rows": 0,
            }
            program.append((Opcode.MAC, mac))
            self._finished = max(self._finished, self._issued - mac["wait"])
        return program
