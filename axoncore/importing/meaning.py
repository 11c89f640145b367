"""What a graph's outputs stand for: classes and their names, or an amount."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from axoncore.data.labels import as_classes, for_task, known
from axoncore.data.table import listed
from axoncore.model.errors import SettingsError
from axoncore.model.formats import Floats
from axoncore.model.progress import log

from .conversion import is_probability
from .forms import Form
from .graph import Graph

TASKS = ("auto", "classification", "regression")
# Another reading of the outputs casts doubt on the usual one if it is this accurate, and this
# much more so.
_CONVINCING, _BETTER = 0.7, 0.1


def task_in_file(graph: Graph, form: Form) -> str:
    """`auto` if the labels must tell."""
    if form.labels or {"ArgMax", "Softmax", "LogSoftmax"}.intersection(form.ending):
        return "classification"
    if graph.producer == "skl2onnx" and len(graph.outputs) == 1 and not is_probability(form):
        return "regression"  # its classifiers have labels
    return "auto"


def task_by_labels(form: Form, y: NDArray[Any] | None, amounts: Callable[[], Floats]) -> str:
    """`amounts` gives a single output's values on the data."""
    labels = np.unique(y[known(y)]) if y is not None else np.empty(0)
    if (outputs := len(form.bias)) > 1:
        if labels.dtype.kind == "f" and len(labels) > outputs:
            return "regression"
        log.info("Classes: taking the largest of the %d outputs for the answer", outputs)
        return "classification"
    if is_probability(form):
        classes = len(labels) <= 2
    else:
        classes = len(labels) == 2 and labels.dtype.kind != "f"
        if y is not None and not form.ending and labels.astype(str).tolist() == ["0", "1"]:
            # It may have been fitted to the numbers 0 and 1, and so turn at a half.
            values, ones = amounts()[known(y), 0], y[known(y)] == labels[1]
            classes = not _fits_better(*(np.mean((values > at) == ones) for at in (0.5, 0)))
    if classes:
        what = "probability" if is_probability(form) else "logit"
        log.info("Two classes, from one %s; --task regression makes it an amount", what)
    else:
        log.info("Regression, on the one output; --task classification makes it two classes")
    return "classification" if classes else "regression"


def name_classes(
    form: Form, given: Sequence[Any] | None, y: NDArray[Any] | None, outputs: Floats
) -> tuple[tuple[Any, ...], bool]:
    """A name for each column of `outputs`, and whether labels can be scored against those."""
    decisions, count = outputs.argmax(axis=1), outputs.shape[1]
    if given is not None:
        names = _typed([str(name).strip() for name in given])
        if not len(names) == len(set(names) - {""}) == count:
            raise SettingsError(f"--classes takes {count} different names, not {listed(given)}.")
        return names, True
    if form.labels:
        return _typed(form.labels), True
    numbers = tuple(range(count))
    if y is None or not (labelled := known(y)).any():
        return numbers, True

    found, places = np.unique_inverse(as_classes(y[labelled].astype(str)))
    if set(found.tolist()) <= set(numbers):
        return numbers, True
    doubt = f"The data has {len(found):,} different labels for {count} outputs"
    if len(found) == count:
        pairs = np.bincount(decisions[labelled] * count + places, minlength=count**2)
        table = pairs.reshape(count, count) / len(places)
        best = linear_sum_assignment(table, maximize=True)
        if not _fits_better(table[best].sum(), table.trace()):
            log.info("Taking the outputs for %s, in order; --classes names them", listed(found))
            return tuple(found.tolist()), True
        doubt = f"The outputs fit the labels as {listed(found[best[1]])}, not in sorted order"
    log.warning("%s, so the classes are numbered from 0; name them with --classes.", doubt)
    return numbers, False


def _fits_better(accuracy: float, usual: float) -> bool:
    return bool(accuracy >= max(_CONVINCING, usual + _BETTER))


def _typed(labels: Sequence[Any]) -> tuple[Any, ...]:
    """Integers if they all are whole numbers, and otherwise text."""
    array = np.array(labels)
    if array.dtype.kind == "f":
        array = for_task(array, "classification")
    return tuple(as_classes(array.astype(str)).tolist())
