"""Choose the samples that are held out of training to score the model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from axoncore.model.formats import Floats, Ints

from .cells import Mask
from .samples import Samples

SHARE = 0.2


def classes_of(y: NDArray[Any]) -> Ints:
    """A number for each sample's class. The targets of a regression are all of one."""
    return np.zeros(len(y), np.int64) if y.dtype.kind == "f" else np.unique_inverse(y)[1]


def at_random(classes: Ints, seed: int, share: float = SHARE, least: int = 0) -> Mask:
    """`share` of each class. Every class stays in the rest."""
    order = np.random.default_rng(seed).permutation(len(classes))
    return _first_of_each(classes, order, share, least)


def _first_of_each(groups: Ints, order: Ints, share: float = SHARE, least: int = 0) -> Mask:
    order = order[np.argsort(groups[order], kind="stable")]
    sizes = np.bincount(groups)
    quota = np.maximum(np.round(share * sizes), np.minimum(least, sizes - 1))
    rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    held = np.zeros(len(order), bool)
    held[order] = rank < np.repeat(quota, sizes)
    return held


def hold_out(
    samples: Samples,
    y: NDArray[Any],
    seed: int,
    groups: dict[str, Ints],
    times: Floats | Ints | None,
    latest_groups: bool = False,
) -> tuple[Mask, Mask, str]:
    """The samples to train on, those held out, and how they were chosen. They share no row.

    It takes the first way that leaves every class to train on and more than one to score:
    whole `groups`, by their column; then the last in `times`, or without those a random part.
    """
    classes = classes_of(y)
    count = int(classes.max()) + 1

    def ways() -> Iterator[tuple[str, Mask]]:
        for name, members in groups.items():
            members = np.unique_inverse(members)[1]
            last_class = np.zeros(members.max() + 1, np.int64)
            last_class[members] = classes
            how, tries = f"whole groups by '{name}'", [(0 * last_class, 1), (last_class, 1)]
            if latest_groups and times is not None:
                ends = np.full(len(last_class), -np.inf)
                np.maximum.at(ends, members, times)
                for strata, least in tries:
                    held = _first_of_each(strata, np.argsort(-ends, kind="stable"), least=least)
                    yield f"{how}, the last in time", held[members]
            for strata, least in ((last_class, 0), *tries):
                yield how, at_random(strata, seed, least=least)[members]
        if times is None:
            yield "chosen at random", at_random(classes, seed)
            return
        latest, recordings = np.argsort(times, kind="stable")[::-1], samples.recordings
        each = " of each recording" * bool(recordings[-1])
        yield f"the last in time{each}", _first_of_each(recordings[samples.starts], latest)
        yield "the last in time of each class", _first_of_each(classes, latest)

    for how, held in ways():  # noqa: B007
        taken = np.append(0, np.cumsum(samples.take(held).covered()))
        kept = taken[samples.ends] == taken[samples.starts]
        learned, tested = (len(np.unique(classes[part])) for part in (kept, held))
        if learned == count and tested >= min(count, 2):
            break
    return kept, held, how
