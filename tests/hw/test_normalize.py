import numpy as np
import pytest

from axoncore.hw.normalize import Normalize
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f

from .items import items

ONE, TURN = 2**f.VECTOR_FRACTION, 2**f.HEADING_BITS


def job(heading, length, push):
    push = complex(push) * ONE
    return [heading, round(length * ONE / f.CORDIC_GAIN), round(push.real), round(push.imag)]


@pytest.mark.parametrize("quick", [False, True])
def test_normalize(check, rng, quick):
    # Sums of zero, or nearly: no push and no reach, or a push straight against p.
    short = [job(12345, 0, 0), job(0, 1, -1), job(TURN // 4, 1, -1j), job(77, 0, 0.002j)]
    jobs = [job(77, 0, 0.003j), job(77, 0, -0.003)]
    for heading in np.add.outer(np.arange(4) * TURN // 4, [-1, 0]).ravel() % TURN:
        along = np.exp(2j * np.pi * heading / TURN)
        jobs += [job(heading, f.VECTOR_LENGTH_MAX - 100, 100 * along * way) for way in (1, 1j)]
    for length, push in rng.choice([0.1, 1, 3, 150], (50, 2)):
        jobs.append(job(rng.integers(TURN), length, push * np.exp(2j * np.pi * rng.random())))

    assert [arith.normalize(*words) for words in short] == [words[0] for words in short]
    wanted = [{"short": 1}] * len(short)
    wanted += [{"short": 0, "heading": arith.normalize(*map(int, words))} for words in jobs]
    starts = [(4 * k, k) for k in range(len(wanted))]
    block = Normalize(quick=quick)
    timing = check(block, items(word=np.ravel(short + jobs)), wanted, starts=starts)

    assert timing.outputs[0] - timing.inputs[3] == block.latency
    assert timing.inputs[4] == (41 if quick else 79)


@pytest.mark.parametrize("quick", [False, True])
def test_blends_and_turns_between_other_jobs(check, rng, quick):
    words, wanted = [], []
    for kind in rng.choice(["blend", "blend", "turn", "update"], 60):
        heading = int(rng.integers(TURN))
        if kind == "blend":
            sizes = np.repeat(rng.choice([0, 3000, f.REQUEST_MAX], 3, p=[0.2, 0.4, 0.4]), 2)
            rest = rng.integers(-sizes, sizes, endpoint=True).tolist()
            blended = arith.blend(heading, *rest)
            wanted += [{"unchanged": 1, "short": 0, "heading": heading}] * 2
            silent = np.hypot(*rest[:2]) * f.CORDIC_GAIN < 2**f.REQUEST_BITS
            short = silent or not any(rest[2:])
            wanted.append({"short": 1} if short else {"short": 0, "heading": blended})
        elif kind == "turn":
            rest = [int(rng.integers(-f.TURN_ONE, f.TURN_ONE) / f.CORDIC_GAIN)]
            wanted.append({"unchanged": 0, "heading": arith.swing(heading, *rest) % TURN})
        else:
            _, *rest = job(heading, 1, 0.5j)
            wanted.append({"unchanged": 0, "heading": arith.normalize(heading, *rest)})
        words += [{"word": heading, "blend": kind == "blend", "turn": kind == "turn"}]
        words += [
            {"word": word, "blend": rng.integers(2), "turn": rng.integers(2)} for word in rest
        ]
    check(Normalize(quick=quick), words, wanted)


def every_job(check, rng, quick):
    """For `make mutate`, which runs one function for each block."""
    test_normalize(check, rng, quick)
    test_blends_and_turns_between_other_jobs(check, rng, quick)
