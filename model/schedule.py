"""The program: a fixed order of layers and streams, with every wait worked out beforehand."""

from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import groupby

from .graph import Dense, Graph, Source
from .matrix import Shape, even
from .program import WAIT_MAX, Opcode, instructions
from .spec import EngineSpec

Instruction = tuple[Opcode, dict[str, int]]

# A row is cut into more instructions where that lets its first columns start earlier: once for
# every few rows of difference, and not for rows so old that they have surely finished.
_WAIT_GRAIN = 4
_WAIT_HORIZON = 12


class ValueMap:
    """Where each vector lives in the value memory.

    The engine writes activations to consecutive addresses, so their order here is the program's:
    by phase, then operation, then stream. A recurrent network has two phases, each reading what
    the other wrote. Records of inputs, one for each step, fill the rest.
    """

    def __init__(self, graph: Graph, streams: int) -> None:
        self.streams = streams
        self.phases = 2 if graph.recurrent else 1
        self._widths = [even(width) for width in graph.widths[: 1 + len(graph.hidden)]]
        self.phase_size = streams * sum(self._widths[1:])
        self.records = self.phases * self.phase_size
        self.record_size = streams * self._widths[0]

    def address(self, vector: int, phase: int, stream: int) -> int:
        start = self.records
        if vector:
            start = phase % self.phases * self.phase_size
            start += self.streams * sum(self._widths[1:vector])
        return start + stream * self._widths[vector]


@dataclass(frozen=True)
class Placed:
    """An operation with its places in the engine's memories."""

    shape: Shape
    weights: int
    first_row: int
    polarized_layer: int
    first_neuron: int


def schedule(operations: list[Placed], values: ValueMap, spec: EngineSpec) -> list[Instruction]:
    """Each layer runs for all streams before the next, so one stream's latency hides in another."""
    scheduler = _Scheduler(values, 1 << instructions(spec)[Opcode.MAC]["more_beats"])
    # The program is a loop: going round once first shows what its start has to wait for.
    for _ in range(2):
        program = []
        for phase in range(values.phases):
            wrap = phase == values.phases - 1
            for vector, placed in enumerate(operations, 1):
                program += scheduler.hand_over(placed.shape.op)
                for stream in range(values.streams):
                    again = bool(placed.shape.op.reflection) and stream < values.streams - 1
                    layer = {
                        "weights": placed.weights,
                        "paired": placed.shape.paired,
                        "first_row": placed.first_row,
                        "stream": stream,
                        "polarized_layer": placed.polarized_layer,
                        "rewind": again or (wrap and vector == len(operations)),
                    }
                    program.append((Opcode.LAYER, layer))
                    program += scheduler.layer(placed.shape, vector, phase, stream)
            stride = values.record_size % spec.values  # a lone record may fill the memory
            program.append((Opcode.STEP, {"stride": stride, "wrap": wrap}))
    return program


class _Scheduler:
    def __init__(self, values: ValueMap, most_beats: int) -> None:
        self._values, self._most_beats = values, most_beats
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

    def layer(self, shape: Shape, vector: int, phase: int, stream: int) -> list[Instruction]:
        op, program = shape.op, []
        per_neuron = op.weight_bits // 8
        ends = [self._issued + shape.measures + (k + 1) * per_neuron for k in range(op.neurons)]
        needs = deque(zip(ends, self._needs(op, ends), strict=True))
        for rows, spans in zip(shape.groups, shape.beats, strict=True):
            reads = []
            for source, beats in zip(op.sources, spans, strict=True):
                reads += self._read(source, beats, shape.per_beat, phase, stream)
            # The rows leave after the group's last instruction, so that one waits for them.
            last = reads[-1][1]
            while needs and needs[0][0] <= self._issued + rows:
                last["wait"] = min(last["wait"], self._allowed(needs.popleft()[1]))
            self._finished = max(self._finished, self._issued - last["wait"])
            last["rows"] = rows
            self._issued += rows
            program += reads
        if op.activation:
            start = self._values.address(vector, phase, stream)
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
        return min(self._issued - needed, WAIT_MAX) if needed > self._finished else WAIT_MAX

    def _read(
        self, source: Source, beats: range, per_beat: int, phase: int, stream: int
    ) -> list[Instruction]:
        start = self._values.address(source.vector, phase - source.delayed, stream)
        waits = {
            beat: self._allowed(
                max(self._written.get(start + beat * per_beat + k, 0) for k in range(per_beat))
            )
            for beat in beats
        }

        def piece(beat: int) -> tuple[int, int]:
            return min(waits[beat], _WAIT_HORIZON) // _WAIT_GRAIN, beat // self._most_beats

        program = []
        for _, group in groupby(beats, piece):
            run = list(group)
            mac = {
                "source": start + run[0] * per_beat,
                "in_record": source.vector == 0,
                "more_beats": len(run) - 1,
                "wait": min(waits[beat] for beat in run),
                "rows": 0,
            }
            program.append((Opcode.MAC, mac))
            self._finished = max(self._finished, self._issued - mac["wait"])
        return program
