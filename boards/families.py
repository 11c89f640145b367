"""What differs between the iCE40's tools and the ECP5's."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Flow:
    synthesis: str
    router: str
    placement: tuple[str, ...] = ()
    devices: dict[str, str]
    """The router's option for each chip that has room for an engine."""
    constraints: str
    """The suffix of their file, and the router's option for it."""
    layout: str
    """The router's option for the file that the packer reads."""
    packer: tuple[str, ...]
    bitstream: str
    resources: dict[str, str]
    """Our name for each kind of cell, and the router's."""


FLOWS = {
    "ice40": Flow(
        # A tile's flip-flops share one enable, so enables with few users would spread the design.
        # On a full chip a wire takes twice what ABC assumes, so it must spend fewer levels of LUTs.
        synthesis="scratchpad -set synth_ice40.abc9.W 1500; "
        "synth_ice40 -device u -dffe_min_ce_use 4",
        router="nextpnr-ice40",
        placement=("--placer-heap-timingweight", "25", "--opt-timing"),
        devices={"iCE40UP5K": "--up5k"},
        constraints="pcf",
        layout="asc",
        packer=("icepack",),
        bitstream="bin",
        resources={
            "cells": "ICESTORM_LC",
            "block_rams": "ICESTORM_RAM",
            "sprams": "ICESTORM_SPRAM",
            "dsps": "ICESTORM_DSP",
        },
    ),
    "ecp5": Flow(
        # Block RAM takes 5.6 ns to answer, so the small memories that feed logic are made of LUTs.
        synthesis='setattr -set rom_style "logic" m:*_table; '
        'setattr -set rom_style "block" m:*_rom; '
        'setattr -set ram_style "distributed" m:program_* m:scratch_* m:neurons_*; '
        "synth_ecp5",
        router="nextpnr-ecp5",
        # The default placer leaves a full 85F with wires half as long again.
        placement=("--placer", "static"),
        devices={"LFE5U-12F": "--12k"}
        | {
            f"LFE5{line}-{size}F": f"--{prefix}{size}k"
            for line, prefix in (("U", ""), ("UM", "um-"), ("UM5G", "um5g-"))
            for size in (25, 45, 85)
        },
        constraints="lpf",
        layout="textcfg",
        packer=("ecppack", "--compress"),
        bitstream="bit",
        resources={
            "cells": "TRELLIS_COMB",
            "flip_flops": "TRELLIS_FF",
            "block_rams": "DP16KD",
            "dsps": "MULT18X18D",
        },
    ),
}
