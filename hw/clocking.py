"""The PLL and the power-on reset of an iCE40."""

import math
from typing import Any

from amaranth import ClockDomain, ClockSignal, Elaboratable, Instance, Module, ResetSignal, Signal
from amaranth.lib.cdc import FFSynchronizer

from .pipeline import Port

# Block RAM reads as zero for about 3 us after configuration.
RESET_S = 15e-6


def pll_settings(input_hz: int, output_hz: int) -> dict[str, int]:
    """Dividers that give exactly `output_hz`, with the phase detector and VCO in their ranges."""
    for divr in range(16):
        detector_hz = input_hz / (divr + 1)
        for divq in range(1, 7):
            vco_hz = output_hz << divq
            ratio = vco_hz / detector_hz
            in_range = 10e6 <= detector_hz <= 133e6 and 533e6 <= vco_hz <= 1066e6
            if in_range and ratio.is_integer() and ratio <= 128:
                band = 1 + sum(detector_hz >= edge for edge in (17e6, 26e6, 44e6, 66e6, 101e6))
                return {"DIVR": divr, "DIVF": int(ratio) - 1, "DIVQ": divq, "FILTER_RANGE": band}
    raise ValueError(f"the PLL cannot make {output_hz} Hz from {input_hz} Hz")


class Ice40Clock(Elaboratable):
    """Drive the `sync` domain from the oscillator at `pad`.

    Reset is held until the PLL has been locked for RESET_S, and returns if it loses lock.
    """

    def __init__(self, pad: Port, *, input_hz: int, output_hz: int) -> None:
        self._pad, self._output_hz = pad, output_hz
        self._settings = pll_settings(input_hz, output_hz)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lock = Signal()
        locked = Signal()
        dividers: dict[str, Any] = {f"p_{name}": value for name, value in self._settings.items()}
        m.submodules.pll = Instance(
            "SB_PLL40_PAD",
            p_FEEDBACK_PATH="SIMPLE",
            i_PACKAGEPIN=self._pad,
            i_RESETB=1,
            i_BYPASS=0,
            o_PLLOUTGLOBAL=ClockSignal(),
            o_LOCK=lock,
            **dividers,
        )

        m.domains.power_on = ClockDomain(reset_less=True, local=True)
        m.submodules.synchronizer = FFSynchronizer(lock, locked, o_domain="power_on")
        timer = Signal(math.ceil(RESET_S * self._output_hz).bit_length() + 1)
        with m.If(~locked):
            m.d.power_on += timer.eq(0)
        with m.Elif(~timer[-1]):
            m.d.power_on += timer.eq(timer + 1)
        m.d.comb += [ClockSignal("power_on").eq(ClockSignal()), ResetSignal().eq(~timer[-1])]
        return m
