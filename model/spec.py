"""The sizes that an engine is built with and that a model is laid out for."""

from dataclasses import dataclass
from typing import Literal

from .errors import SettingsError

Cells = Literal["portable", "ice40", "ecp5"]
"""Whose multipliers and memories an engine is made of."""

# The upper ends are those of the fields that address each memory.
SIZES = {
    "tiles": (1, 4),
    "lanes": (2, 64),
    "streams": (2, 8),
    "weight_words": (64, 65536),
    "pair_words": (16, 65536),
    "values": (64, 16384),
    "rows": (64, 8192),
    "polarized_neurons": (16, 1024),
    "polarized_layers": (2, 64),
    "instructions": (64, 4096),
    "receive_bytes": (512, 16384),
}


def address_bits(size: int) -> int:
    return (size - 1).bit_length()


@dataclass(frozen=True, kw_only=True)
class EngineSpec:
    """Sizes of one engine, each a power of two. The defaults fill an iCE40UP5K."""

    tiles: int = 1
    """Each has its own lanes, values and output stage, and all share every fetch of weights."""
    lanes: int = 8
    """A tile's multipliers; each works on one row of weights at a time."""
    spare_dsps: bool = False
    """Whether a tile has 5 more, for Winograd's x term and a polarized neuron in every cycle."""
    streams: int = 8
    """Independent sequences that can run together, over all tiles."""
    weight_words: int = 16384
    """Depth of the weight memory. A word has a byte for each lane."""
    pair_words: int = 512
    """How many of those words have a second byte per lane, for two MACs a cycle."""
    values: int = 1024
    """Inputs and activations that a tile holds at once."""
    rows: int = 512
    """Rows of weights over all layers."""
    polarized_neurons: int = 256
    polarized_layers: int = 8
    """Each has a slot for up to four turns; with more turns, a layer counts twice."""
    instructions: int = 256
    receive_bytes: int = 1024
    """Commands that the link buffers, and so the most that a host may have in flight."""

    def __post_init__(self) -> None:
        for name, (low, high) in SIZES.items():
            size = getattr(self, name)
            if not low <= size <= high or size & size - 1:
                raise SettingsError(
                    f"{name} must be a power of two from {low:,} to {high:,}, not {size:,}."
                )
        if self.pair_words > self.weight_words:
            raise SettingsError(f"pair_words must be at most {self.weight_words} (weight_words).")
        if self.turns < 2:
            raise SettingsError(f"streams must be at least {2 * self.tiles}, two for each tile.")

    @property
    def turns(self) -> int:
        """How many streams a tile interleaves. Stream s is turn s // tiles of tile s % tiles."""
        return self.streams // self.tiles

    @property
    def layer_slots(self) -> int:
        return min(self.turns, 4)

    @property
    def slots(self) -> int:
        return self.polarized_layers * self.layer_slots
