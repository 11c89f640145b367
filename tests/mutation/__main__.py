"""`make mutate`: the share of broken pipelines that their tests notice."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path

import click

from tests.hw import (
    test_activation,
    test_centroid,
    test_decay,
    test_dot,
    test_gain,
    test_normalize,
    test_row_sum,
    test_split,
)

from .mutants import Mutants, Verdict, shortfall

_DOT = test_dot.test_sums_equal_the_golden_product
TESTS = {
    "DotProduct-ice40": partial(_DOT, cells="ice40", lanes=8),
    "DotProduct-portable": partial(_DOT, cells="portable", lanes=4),
    "RowSum": test_row_sum.test_row_sum_recovers_the_true_sums,
    "Shift": test_row_sum.test_shift_is_exact_or_says_that_it_is_far,
    "Narrow": test_row_sum.test_narrow_saturates_and_never_wraps,
    "Gain": partial(test_gain.test_gain, quick=False),
    "Gain-quick": partial(test_gain.test_gain, quick=True),
    "Modulate": partial(test_split.test_modulate, dsp=None),
    "Split": partial(test_split.test_split_conserves_its_signal, dsp=None),
    "Sigmoid": test_split.test_sigmoid_gives_t_and_r_of_every_beta,
    "Activation": partial(test_activation.test_activation, cells="ice40"),
    "Centroid": partial(test_centroid.test_centroid, dsp=None),
    "Centroid-quick": partial(test_centroid.test_centroid, dsp="portable"),
    "Decay": test_decay.test_decay,
    "Normalize": partial(test_normalize.every_job, quick=False),
    "Normalize-quick": partial(test_normalize.every_job, quick=True),
}


@click.command(context_settings={"show_default": True})
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=1, help="Chooses the mutants.")
@click.option("--count", type=click.IntRange(1, 500), default=12, help="Mutants of each block.")
@click.option("--limit", "limit_s", type=click.IntRange(1), default=20, help="Seconds for a proof.")
@click.option("--block", type=click.Choice(list(TESTS)), help="Run only this block.")
@click.option("--mutant", type=click.IntRange(1, 500), help="Run only this mutant of --block.")
@click.option("--waveform", type=Path, help="Write the test of --mutant to this VCD file.")
def main(seed, count, limit_s, block, mutant, waveform):
    """Break the pipelines, and count how often their tests notice.

    A run of one block fails on any survivor.
    """
    if mutant and not block:
        raise click.UsageError("--mutant needs --block.")
    if waveform and not mutant:
        raise click.UsageError("--waveform needs --mutant.")

    tallies, survivors = {}, []
    for name in [block] if block else TESTS:
        print(f"{name}: building and testing the unchanged block", flush=True)
        mutants = Mutants(TESTS[name], seed=seed, count=max(count, mutant or 0))
        if mutant and mutant not in mutants.mutations:
            raise click.UsageError(f"{name} has only {len(mutants.mutations)} mutants.")
        tallies[name] = Counter()
        for number in [mutant] if mutant else mutants.mutations:
            verdict, evidence = mutants.judge(number, limit_s=limit_s, waveform=waveform)
            tallies[name][verdict] += 1
            print(f"  {number:3}/{len(mutants.mutations)} {verdict}: {evidence}", flush=True)
            if verdict != Verdict.CAUGHT or mutant:
                print(f"      {mutants.mutations[number]}", flush=True)
            if verdict in (Verdict.DIFFERS, Verdict.UNDECIDED):
                options = f"--seed {seed} --block {name} --mutant {number}"
                survivors.append(f"  {verdict}: make mutate MUTATE='{options}'")
        if block:
            print(f"The cells are those of {mutants.netlist}")

    total = sum(tallies.values(), Counter())
    print(f"\n{'':20}" + "".join(f"{column:>12}" for column in ["mutants", *Verdict]))
    for name, tally in (tallies | {"All": total}).items():
        print(f"{name:20}{tally.total():12}" + "".join(f"{tally[v]:12}" for v in Verdict))
    if survivors:
        print("\nSurvivors:", *survivors, sep="\n")
    if block:
        sys.exit(bool(survivors))
    caught = total[Verdict.CAUGHT]
    if changed := caught + len(survivors):
        print(f"\nCaught {caught} of {changed} not proved equivalent: {caught / changed:.1%}")
    sys.exit(shortfall(total))


if __name__ == "__main__":
    main()
