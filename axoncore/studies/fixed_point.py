"""The section of a report on what compiling cost, and on the runs that it refused."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .page import Section, Table


def fixed_point(results: Mapping[Any, Sequence[Any]], changes: Sequence[float]) -> Section:
    """`changes` are of accuracy, for each run that has an integer model."""
    runs = [run for each in results.values() for run in each]
    finding = f"{len(changes):,} of {len(runs):,} runs have an integer model."
    if changes:
        finding += (
            f" Its accuracy minus the float model's is {100 * np.mean(changes):+z.2f} points on "
            f"average, and {100 * min(changes):+.1f} at worst."
        )
    for problem, count in Counter(run.problem for run in runs if run.problem).items():
        finding += f" {problem.capitalize()}: {count}."
    rows = [
        (*name, problem, count, next(run.detail for run in each if run.problem == problem))
        for name, each in results.items()
        for problem, count in Counter(run.problem for run in each if run.problem).items()
    ]
    headings = "Data", "Training", "Arm", "Problem", "Seeds", "The first one's message"
    table = Table("Runs that never reached the engine.", headings, rows)
    return Section("Fixed point", finding, [table] if rows else [])
