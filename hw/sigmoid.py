"""The T/R sigmoid pipeline."""

from amaranth import Cat, Module, signed

from axoncore.model import formats as f

from .memories import lookup_table
from .pipeline import Pipeline, Port, delay, invert_if, register


class Sigmoid(Pipeline):
    """T = sigmoid(beta), or with `reflected`, R = 1 - T.

    One block RAM holds the smaller of the two and the larger is 1 less that, so they add up to 1
    exactly.

    Latency: 3 cycles. Throughput: a beta a cycle.
    Format: beta is Q3.6. The share is Q1.9, rounded, and reaches both 0 and 1.
    """

    latency = 3

    def __init__(self) -> None:
        super().__init__({"beta": signed(f.BETA_BITS), "reflected": 1}, {"share": f.SHARE_BITS})

    def stages(self, m: Module, valid: Port) -> None:
        beta, negative = self.i.p.beta, self.i.p.beta[-1]
        # The table has no bit for a half, so its first entry reads as zero. That suits the lowest
        # beta too, whose magnitude wraps to there.
        entry = lookup_table(m, "sigmoid", f.SIGMOID_TABLE % 2 ** (f.SHARE_FRACTION - 1))
        magnitude = (invert_if(negative, beta[:-1]) + negative)[: f.BETA_BITS - 1]
        m.d.comb += entry.addr.eq(register(m, "magnitude", magnitude))
        smaller = Cat(entry.data, delay(m, "is_half", beta == 0, 2))
        larger = delay(m, "larger", negative == self.i.p.reflected, 2)
        m.d.comb += self.o.p.share.eq(register(m, "share", invert_if(larger, smaller) + larger))
