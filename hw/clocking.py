"""Each family's PLL, and the power-on reset."""

import math
from itertools import product
from typing import Any

from amaranth import ClockDomain, ClockSignal, Elaboratable, Instance, Module, ResetSignal, Signal
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from axoncore.model.errors import SettingsError

from .pipeline import Port

# An iCE40's block RAM reads as zero for about 3 us after configuration.
RESET_S = 15e-6


def ice40_dividers(input_hz: int, output_hz: int) -> dict[str, int]:
    """Dividers that give exactly `output_hz`, with the phase detector and VCO in their ranges."""
    for divr, divq in product(range(16), range(1, 7)):
        detector_hz, vco_hz = input_hz / (divr + 1), output_hz << divq
        ratio, rest = divmod(vco_hz * (divr + 1), input_hz)
        in_range = 10e6 <= detector_hz <= 133e6 and 533e6 <= vco_hz <= 1066e6 and output_hz >= 16e6
        if in_range and ratio <= 128 and not rest:
            band = 1 + sum(detector_hz >= edge for edge in (17e6, 26e6, 44e6, 66e6, 101e6))
            return {"DIVR": divr, "DIVF": ratio - 1, "DIVQ": divq, "FILTER_RANGE": band}
    raise _out_of_reach(input_hz, output_hz)


def ecp5_dividers(input_hz: int, output_hz: int) -> dict[str, int]:
    """The same, with feedback from the output and the VCO near the middle of its range."""
    divider = round(600e6 / output_hz)
    for reference in range(1, 129):
        ratio, rest = divmod(output_hz * reference, input_hz)
        in_range = 10e6 <= input_hz / reference <= 400e6 and 5e6 <= output_hz <= 200e6
        if in_range and ratio <= 80 and not rest:
            return {
                "CLKI_DIV": reference,
                "CLKFB_DIV": ratio,
                "CLKOP_DIV": divider,
                "CLKOP_CPHASE": divider // 2 - 1,
            }
    raise _out_of_reach(input_hz, output_hz)


DIVIDERS = {"ice40": ice40_dividers, "ecp5": ecp5_dividers}


def _out_of_reach(input_hz: int, output_hz: int) -> SettingsError:
    return SettingsError(
        f"The PLL cannot make {output_hz:,} Hz from the oscillator's {input_hz:,}; "
        "for clock_hz, choose a multiple of that from 16 to 200 MHz."
    )


def _ice40_pll(m: Module, pin: Port, lock: Port, dividers: dict[str, Any]) -> None:
    m.submodules.pll = Instance(
        "SB_PLL40_PAD",
        p_FEEDBACK_PATH="SIMPLE",
        i_PACKAGEPIN=pin.io,
        i_RESETB=1,
        i_BYPASS=0,
        o_PLLOUTGLOBAL=ClockSignal(),
        o_LOCK=lock,
        **dividers,
    )


def _ecp5_pll(m: Module, pin: Port, lock: Port, dividers: dict[str, Any]) -> None:
    """The loop filter's settings and the ties are those that Project Trellis's ecppll gives."""
    m.submodules.oscillator = oscillator = io.Buffer(io.Direction.Input, pin)
    low = ("RST", "STDBY", "PHASESEL0", "PHASESEL1", "PLLWAKESYNC", "ENCLKOP")
    ports = dividers | {f"i_{name}": 0 for name in low}
    ports |= {f"i_{name}": 1 for name in ("PHASEDIR", "PHASESTEP", "PHASELOADREG")}
    m.submodules.pll = Instance(
        "EHXPLLL",
        a_ICP_CURRENT="12",
        a_LPF_RESISTOR="8",
        a_MFG_ENABLE_FILTEROPAMP="1",
        a_MFG_GMCREF_SEL="2",
        p_FEEDBK_PATH="CLKOP",
        p_CLKOP_ENABLE="ENABLED",
        i_CLKI=oscillator.i,
        i_CLKFB=ClockSignal(),
        o_CLKOP=ClockSignal(),
        o_LOCK=lock,
        **ports,
    )


class Clocking(Elaboratable):
    """Drive the `sync` domain from the oscillator at `pin`.

    Reset is held until the PLL has been locked for RESET_S, and returns if it loses lock.
    """

    def __init__(self, pin: Port, *, family: str, dividers: dict[str, int], clock_hz: int) -> None:
        self._pll = {"ice40": _ice40_pll, "ecp5": _ecp5_pll}[family]
        self._pin, self._dividers, self._clock_hz = pin, dividers, clock_hz

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lock = Signal()
        locked = Signal()
        self._pll(m, self._pin, lock, {f"p_{k}": v for k, v in self._dividers.items()})

        m.domains.power_on = ClockDomain(reset_less=True, local=True)
        m.submodules.synchronizer = FFSynchronizer(lock, locked, o_domain="power_on")
        timer = Signal(math.ceil(RESET_S * self._clock_hz).bit_length() + 1)
        with m.If(~locked):
            m.d.power_on += timer.eq(0)
        with m.Elif(~timer[-1]):
            m.d.power_on += timer.eq(timer + 1)
        resetting: Port = ~timer[-1]
        if self._pll is _ecp5_pll:  # no global net carries it there, so it needs a whole cycle
            resetting = Signal(init=1, name="resetting")
            m.d.power_on += resetting.eq(~timer[-1])
        m.d.comb += [ClockSignal("power_on").eq(ClockSignal()), ResetSignal().eq(resetting)]
        return m
