"""Lay an integer graph out for one EngineSpec, as the image that the host loads."""

from dataclasses import dataclass
from itertools import accumulate
from numbers import Integral
from typing import NamedTuple

import numpy as np

from . import formats as f
from . import program as p
from .betas import beta_words, longest_queue
from .errors import FitError, SettingsError
from .graph import Graph
from .matrix import Shape, arrange
from .pairing import Pairing, choose_shapes
from .program import TILE_SHIFT, Region, SlotWord
from .schedule import Placed, ValueMap, schedule
from .spec import EngineSpec

# What saves cycles takes instructions, so it is given up bit by bit if the program is too long.
_PLANS: list[tuple[Pairing, bool]] = [
    ("in part", True),
    ("whole", True),
    ("whole", False),
    ("none", False),
]


class Use(NamedTuple):
    needed: int
    available: int


class Block(NamedTuple):
    """Bytes to store in a region, from a 16-bit unit on."""

    region: Region
    address: int
    data: bytes


class Span(NamedTuple):
    region: Region
    address: int
    units: int


@dataclass(frozen=True)
class Image:
    graph: Graph
    spec: EngineSpec
    streams: int
    values: ValueMap
    operations: list[Placed]
    fixed_blocks: list[Block]
    usage: dict[str, Use]
    learning: bool = False
    """Whether rewards may have changed what was loaded."""

    @property
    def blocks(self) -> list[Block]:
        """All that a load writes, besides clearing the values."""
        betas = beta_words(self.graph).astype("<u2").tobytes()
        return [*self.fixed_blocks, Block(Region.BETAS, 0, betas)]

    @property
    def tiles(self) -> int:
        """How many of them have a stream."""
        return min(self.streams, self.spec.tiles)

    @property
    def records(self) -> int:
        """How many steps of inputs the engine holds at once."""
        return (self.spec.values - self.values.records) // self.values.record_size

    def activations(self, operation: int, stream: int, steps: int) -> Span:
        """Where a hidden operation's results lie after so many steps."""
        turn, tile = divmod(stream, self.spec.tiles)
        address = in_tile(tile, self.values.address(operation + 1, steps - 1, turn))
        return Span(Region.VALUES, address, self.graph.operations[operation].neurons)

    def slot(self, operation: int, stream: int) -> Span:
        """Where a polarized operation keeps v, c and p."""
        address = _slot_address(self.spec, self.operations[operation], stream)
        return Span(Region.SLOTS, address, p.SLOT_STATE_WORDS * p.units(f.VECTOR_BITS))

    def reach(self, operation: int) -> Span:
        """That of stream 0, which holds the pull while the operation learns."""
        units = p.units(f.VECTOR_BITS)
        return Span(Region.SLOTS, self.slot(operation, 0).address + SlotWord.REACH * units, units)

    def directions(self, operation: int) -> Span:
        placed = self.operations[operation]
        return Span(Region.DIRECTIONS, 2 * placed.first_neuron, 2 * placed.shape.op.neurons)

    def state(self, steps: int) -> list[Span]:
        """All that the engine carries from so many steps to the next, for every stream."""
        size, polarized = self.values.phase_size, self.graph.polarized
        start = (steps - 1) % self.values.phases * size
        spans = [Span(Region.VALUES, in_tile(tile, start), size) for tile in range(self.tiles)]
        spans += [self.slot(k, stream) for k in polarized for stream in range(self.streams)]
        if self.learning:
            spans += [span for k in polarized for span in (self.reach(k), self.directions(k))]
        return spans


def in_tile(tile: int, address: int) -> int:
    return tile << TILE_SHIFT | address


def lay_out(graph: Graph, spec: EngineSpec, streams: int = 1) -> Image:
    """Raises FitError, naming each resource that is short."""
    check_streams(spec, streams)
    turns = -(-streams // spec.tiles)
    values = ValueMap(graph, turns)
    usage: dict[str, Use] = {}
    for pairing, early in _PLANS:
        shapes = choose_shapes(graph, spec, turns, pairing)
        needs = _usage(graph, spec, shapes, values)
        if usage and _short(needs):  # less pairing takes more words
            break
        _check(usage := needs, turns)
        operations, blocks = _place(shapes, spec, streams, turns, len(beta_words(graph)))
        program = schedule(operations, values, spec, early=early)
        if len(program) <= spec.instructions:
            break
    usage["instructions"] = Use(len(program), spec.instructions)
    _check(usage, turns)
    formats = p.instructions(spec)
    words = [p.pack(formats[opcode], opcode=opcode, **fields) for opcode, fields in program]
    blocks.append(_block(Region.PROGRAM, 0, p.instruction_bits(spec), words))
    return Image(graph, spec, streams, values, operations, blocks, usage)


def _usage(graph: Graph, spec: EngineSpec, shapes: list[Shape], values: ValueMap) -> dict[str, Use]:
    turns = values.turns
    polarized, betas = graph.polarized, len(beta_words(graph))
    layers = len(polarized) * _places(spec, turns)
    neurons = betas + sum(graph.operations[k].neurons for k in polarized)
    usage = {
        "bytes of weights": Use(
            sum(shape.words for shape in shapes) * spec.lanes, spec.weight_words * spec.lanes
        ),
        "rows of weights": Use(sum(shape.rows for shape in shapes), spec.rows),
        "inputs and activations": Use(values.records + values.record_size, spec.values),
        "polarized neurons": Use(neurons, spec.polarized_neurons),
        "polarized layers": Use(len(polarized), spec.polarized_layers // _places(spec, turns)),
    }
    if betas:
        shared = "split stages" + " and polarized neurons" * bool(polarized)
        usage[shared] = usage.pop("polarized neurons")
        free = max(spec.polarized_layers - layers, 0) * spec.layer_slots * p.SLOT_WORDS
        room = min(free, spec.polarized_neurons) if polarized else spec.polarized_neurons
        usage["waiting reflections"] = Use(turns * longest_queue(graph), room)
    return usage


def check_streams(spec: EngineSpec, streams: int) -> None:
    if not (isinstance(streams, Integral) and 1 <= streams <= spec.streams):
        raise SettingsError(f"This engine runs 1 to {spec.streams} streams, not {streams}.")


def _short(usage: dict[str, Use]) -> list[str]:
    return [
        f"{use.needed:,} {name} where the engine holds {use.available:,}"
        for name, use in usage.items()
        if use.needed > use.available
    ]


def _check(usage: dict[str, Use], turns: int) -> None:
    if short := _short(usage):
        mend = "fewer streams or smaller layers" if turns > 1 else "smaller or fewer layers"
        raise FitError(f"The model is too large: it needs {', and '.join(short)}; use {mend}.")


def _place(
    shapes: list[Shape], spec: EngineSpec, streams: int, turns: int, neuron: int
) -> tuple[list[Placed], list[Block]]:
    """Polarized layers take their words from `neuron` up, and their slots from the last down."""

    def weight_block(region: Region, word: int, weights: f.Ints) -> Block:
        return Block(region, word * spec.lanes // 2, weights.astype(np.int8).tobytes())

    operations: list[Placed] = []
    blocks = [weight_block(Region.PAIRS, spec.pair_words - 1, np.zeros(spec.lanes, np.int64))]
    # A layer's pair words start at the same address as its weights. So the layers that are wholly
    # paired come first, and then the one that is paired in part.
    order = sorted(range(len(shapes)), key=lambda k: -shapes[k].pair_words / shapes[k].words)
    starts = accumulate((shapes[k].words for k in order), initial=0)
    first_word = dict(zip(order, starts, strict=False))
    row, free_layers = 0, spec.polarized_layers
    for index, shape in enumerate(shapes):
        polarization, steers = shape.op.polarization, shape.op.steers
        free_layers -= bool(polarization) * _places(spec, turns)
        layer = free_layers * bool(polarization)
        layer = layer if steers is None else operations[steers].polarized_layer
        placed = Placed(shape, first_word[index], row, layer, neuron)
        operations.append(placed)
        matrix = arrange(shape)
        blocks += [
            weight_block(Region.WEIGHTS, placed.weights, matrix.weights),
            weight_block(Region.PAIRS, placed.weights, matrix.pairs),
            _block(Region.ROWS, row, sum(p.ROW.values()), matrix.row_words),
            _block(Region.OFFSETS, row, f.OFFSET_BITS, (shape.offsets % 2**f.OFFSET_BITS).tolist()),
        ]
        row += shape.rows
        if polarization:
            columns = (polarization.direction, polarization.strength, polarization.bias)
            words = [
                p.pack(p.NEURON, direction=direction, strength=strength, bias=bias % 2**f.BIAS_BITS)
                for direction, strength, bias in zip(*columns, strict=True)
            ]
            blocks.append(_block(Region.NEURONS, neuron, sum(p.NEURON.values()), words))
            direction, guard = np.divmod(polarization.fine_direction.repeat(2), 2**f.GUARD_BITS)
            words = [
                p.pack(p.DIRECTION, direction=high, guard=low)
                for high, low in zip(direction, guard, strict=True)
            ]
            blocks.append(_block(Region.DIRECTIONS, 2 * neuron, f.FINE_BITS, words))
            slot = np.zeros(p.SLOT_WORDS, "<u4")
            slot[SlotWord.REACH] = polarization.reach
            slot[SlotWord.SETTINGS] = p.pack(
                p.slot_settings(spec), mu=polarization.mu, first_neuron=neuron
            )
            blocks += [
                Block(Region.SLOTS, _slot_address(spec, placed, stream), slot.tobytes())
                for stream in range(streams)
            ]
            neuron += shape.op.neurons
    return operations, blocks


def _places(spec: EngineSpec, turns: int) -> int:
    """How many of the engine's polarized layers one of the model's takes."""
    return -(-turns // spec.layer_slots)


def _slot_address(spec: EngineSpec, placed: Placed, stream: int) -> int:
    turn, tile = divmod(stream, spec.tiles)
    slot = placed.polarized_layer * spec.layer_slots + turn
    return in_tile(tile, slot * p.SLOT_WORDS * p.units(f.VECTOR_BITS))


def _block(region: Region, first_word: int, bits: int, words: list[int]) -> Block:
    units = p.units(bits)
    data = b"".join(word.to_bytes(2 * units, "little") for word in words)
    return Block(region, first_word * units, data)
