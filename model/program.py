"""The engine's memories and the words in them. The layout packs these and the RTL unpacks them.

A word is described by its fields' widths, from bit 0 upwards.
"""

from enum import IntEnum

from . import formats as f
from .formats import Ints
from .spec import EngineSpec, address_bits

Fields = dict[str, int]

TILE_SHIFT = 16
"""In TILE_REGIONS, the address bits from here up choose a tile. Other writes go to every tile."""


class Region(IntEnum):
    """What the host can address, in 16-bit units. It can read the first three and the last."""

    STATUS = 0
    VALUES = 1
    SLOTS = 2
    PROGRAM = 3
    WEIGHTS = 4
    PAIRS = 5
    ROWS = 6
    OFFSETS = 7
    NEURONS = 8
    BETAS = 9
    """A BEFORE and an AFTER word at each place of NEURONS, which they share with its words."""
    DIRECTIONS = 10
    """At each place of NEURONS, a DIRECTION in both units. It replaces that word's own."""


TILE_REGIONS = (Region.VALUES, Region.SLOTS)


class Opcode(IntEnum):
    MAC = 0
    LAYER = 1
    STEP = 2
    DRAIN = 3


class RowKind(IntEnum):
    """What becomes of a row's sum. The kinds from 3 up write an activation."""

    CORRECTION = 0
    """The row has zero weights, so its sum is Winograd's x term for the paired rows after it."""
    LOW = 1
    """The low bytes of the next row's 16-bit weights."""
    OUTPUT = 2
    """For the host or, with STEERS in place of its shift, for the update of p."""
    REFLECTING_LINEAR = 3
    RELU = 4
    TANH = 5
    POLARIZED = 6
    REFLECTING_TANH = 7


class SlotWord(IntEnum):
    """The words of a slot, which is one polarized layer in one stream. State comes first."""

    VX = 0
    VY = 1
    CX = 2
    CY = 3
    HEADING = 4
    INTRINSIC = 5
    REACH = 6
    SETTINGS = 7


SLOT_WORDS = 8
SLOT_STATE_WORDS = SlotWord.INTRINSIC + 1
ROW: Fields = {"shift": 4, "kind": 3, "last": 1}  # shift counts from SHIFT_MIN
STEERS = 1
NEURON: Fields = {"direction": f.DIRECTION_BITS, "strength": f.STRENGTH_BITS, "bias": f.BIAS_BITS}
DIRECTION: Fields = {"direction": f.DIRECTION_BITS, "guard": f.GUARD_BITS}

# A reflecting row reads the next word of each kind; see `graph.Reflection`. After a word with
# `hold`, one more serves all other rows of the layer. The engine stores a beta as its T or R.
SPLIT: Fields = {"beta": f.BETA_BITS, "reflected": 1, "hold": 1}
BEFORE: Fields = SPLIT | dict.fromkeys(("takes_carry", "gives_carry", "added", "gain"), 1)
AFTER: Fields = SPLIT | dict.fromkeys(("gives_echo", "result", "passed", "share"), 1)


def slot_settings(spec: EngineSpec) -> Fields:
    return {"mu": f.MU_BITS, "first_neuron": address_bits(spec.polarized_neurons)}


def wait_max(spec: EngineSpec) -> int:
    """Enough for the groups in the lanes, in the drain and in the output stage."""
    return 4 * max(spec.lanes, 8) - 1


def instructions(spec: EngineSpec) -> dict[Opcode, Fields]:
    """The fields of each instruction; docs/engine.md says what they do."""
    value = address_bits(spec.values)
    operands = {
        Opcode.MAC: {
            "source": value,
            "in_record": 1,
            "paired": 1,
            "more_beats": value - 1,
            "wait": wait_max(spec).bit_length(),
            "rows": spec.lanes.bit_length(),
        },
        Opcode.LAYER: {
            "weights": address_bits(spec.weight_words),
            "first_row": address_bits(spec.rows),
            "turn": address_bits(spec.turns),
            "polarized_layer": address_bits(spec.polarized_layers),
            "rewind": 1,
        },
        Opcode.STEP: {"stride": value, "wrap": 1},
        Opcode.DRAIN: {},
    }
    return {opcode: {"opcode": 2, **fields} for opcode, fields in operands.items()}


def instruction_bits(spec: EngineSpec) -> int:
    return max(sum(fields.values()) for fields in instructions(spec).values())


def units(bits: int) -> int:
    """How many 16-bit addresses a word takes: a power of two."""
    return 1 << address_bits(-(-bits // 16))


def pack(fields: Fields, **values: int) -> int:
    word = 0
    for name, bits in reversed(fields.items()):
        if not 0 <= values[name] < 1 << bits:
            raise ValueError(f"{name}={values[name]} does not fit {bits} bits")
        word = word << bits | int(values[name])
    return word


def unpack[Int: (int, Ints)](fields: Fields, word: Int) -> dict[str, Int]:
    values = {}
    for name, bits in fields.items():
        word, values[name] = divmod(word, 1 << bits)
    return values
