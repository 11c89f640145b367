"""Decide what each column of a table is good for, and turn the useful ones into inputs."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from axoncore.model.errors import DataError
from axoncore.model.formats import Floats, Ints
from axoncore.model.progress import log
from axoncore.model.schema import Feature
from axoncore.model.sequences import check_size

from .cells import Mask, categories
from .labels import are_whole, known
from .samples import Samples
from .table import MAX_COLUMNS, Table, counted, listed
from .times import are_dates

MAX_CATEGORIES = 64
"""In a column that was not named with --category."""
FEWEST_GROUPS = 5

_ID = re.compile(r"(.* )?(id|uuid|guid)|id .*|subject|patient|participant|recording|session")
# These are ids only if they have enough values to be groups: a customer may be new or regular.
_MEMBER = re.compile(
    r"(patient|subject|participant|customer|client|user|person|member|employee|student|speaker"
    r"|animal|recording|session)( ?(id|no|nr|num|number|#|code|name))?|(full )?name"
)
# These are ids only if their values mostly differ: NO is a gas too.
_NUMBERING = re.compile(
    r"index|idx|key|no|nr|#|serial|unnamed 0|row"
    r"|(row|line|record|sample|serial|case) ?(no|nr|num|number|index)"
)
# These are counters only if they are sorted.
_COUNTING = re.compile(
    r"[ikn]|(.* )?(no|nr|#|index|idx|counter|seq)|(.+ )(num|number)"
    r"|count|ticks?|step|frame|cycle|batch|run|trial|sample|row|line|record|order|day|week"
)
_SURELY_TIME = re.compile(r"(date ?)?time|date|when|.*time ?stamp.*")
_TIME = re.compile(r"(.* )?(t|ts|time|date|datetime|epoch|elapsed|seconds|secs|millis|clock)( .*)?")
_WITH_UNIT = re.compile(r"[-+<>~]?\d[\d.,]* ?[^\d\s]{1,8}")
_ENOUGH = 10  # values, to tell that they are in order by design

Kind = Literal["number", "category", "id", "counter", "time", "date", "text", "ignored"]
_UNUSED: dict[Kind, str] = {
    "id": "an id, so no feature (--number or --category keeps it)",
    "counter": "follows the order of the rows, so no feature (--number keeps it)",
    "time": "a time, so no feature (--time orders and holds out by it; --number keeps it)",
    "date": "dates, so no feature (--time orders and holds out by them)",
    "text": "ignored: free text, or too many different values (--category keeps it)",
    "ignored": "ignored, as asked",
}


class Column(NamedTuple):
    kind: Kind
    values: NDArray[Any]
    """For each row its number, or its place in `names`."""
    names: Sequence[str] = ()


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", re.sub("([a-z])([A-Z])", r"\1 \2", name).lower()))


def named_as_id(name: str) -> bool:
    return any(pattern.fullmatch(_words(name)) for pattern in (_ID, _MEMBER, _NUMBERING))


def named_as_time(name: str) -> bool:
    return any(pattern.fullmatch(_words(name)) for pattern in (_TIME, _SURELY_TIME))


def classify(
    table: Table, name: str, samples: Samples, asked: Kind | None, labels_in_order: bool
) -> Column:
    """What a column holds. Nothing is fitted here, so every row may have a say."""
    if asked == "ignored":
        return Column(asked, np.empty(0))
    if asked == "id":
        return Column(asked, *categories(table.text(name)))
    parsed = None if table.is_text(name) else table.parse(name)
    whole = not parsed or parsed.stray.any() or are_whole(parsed.values[known(parsed.values)])
    if not asked and named_as_id(name) and whole:
        codes, names = categories(table.text(name))
        members = _MEMBER.fullmatch(_words(name)) and len(names) >= FEWEST_GROUPS
        if members or _ID.fullmatch(_words(name)) or len(names) > 0.9 * len(table):
            return Column("id", codes, names)
    if asked == "number" or (not asked and parsed and parsed.likely):
        values = table.numbers(name, ", or name the column with --category or --ignore", parsed)
        return Column(asked or _kind_of_numbers(name, values, samples, labels_in_order), values)

    cells = table.text(name)
    if not asked and are_dates(cells):
        return Column("date", np.empty(0))
    codes, names = categories(cells)
    if asked or len(names) <= min(MAX_CATEGORIES, max(len(table) // 2, 2)):
        return Column("category", codes, names)
    if all(_WITH_UNIT.fullmatch(each) for each in names if each):
        table.numbers(name, ", taking the unit out of every number, or give --ignore", parsed)
    many = len(names) == len(table) or len(names) > MAX_CATEGORIES
    is_id = many and max(each.count(" ") for each in names) < 3
    return Column("id" if is_id else "text", codes, names)


def _kind_of_numbers(name: str, values: Floats, samples: Samples, labels_in_order: bool) -> Kind:
    """A clock or a counter tells where a row is in the file, and that can give its label away."""
    present = ~np.isnan(values[samples.order])
    values, recordings = values[samples.order][present], samples.recordings[present]
    within = np.diff(recordings) == 0
    steps = np.diff(values)[within]
    in_time = steps.any() and samples.lengths.max() > 1
    if not steps.any():  # it describes whole recordings
        values = values[np.append(True, ~within)[: len(values)]]
        steps = np.diff(values)
    if not steps.any():
        return "number"
    ordered = (steps >= 0).all() or (steps <= 0).all()
    surely = _SURELY_TIME.fullmatch(_words(name))
    if surely or (named_as_time(name) and (ordered or values.min() > 1e9)):
        return "time"
    if len(steps) < _ENOUGH:
        return "number"
    whole, distinct = are_whole(values), len(np.unique(values))
    if ordered and labels_in_order and (whole or distinct > len(values) / 2):
        # A table may well be sorted by its best feature.
        usual = np.median(steps)
        nearly_even = np.mean(np.abs(steps - usual) < np.abs(usual) / 4) > 0.8
        if in_time or nearly_even or named_as_id(name) or _COUNTING.fullmatch(_words(name)):
            return "counter"
        log.info("The rows are sorted by '%s'; if it only counts them, --ignore it", name)
    even = (steps == steps[0]).all()
    shuffled = distinct == len(values) and np.ptp(values) < 1.1 * distinct
    return "counter" if whole and (even or shuffled) else "number"


def fit_feature(name: str, column: Column, rows: Ints) -> tuple[Feature | None, str]:
    """The feature that the training `rows` make of a column, if any, and that in words."""
    if column.kind in _UNUSED:
        return None, _UNUSED[column.kind]
    values = column.values[rows]
    if column.kind == "category":
        names = tuple(sorted(column.names[code] for code in np.unique(values)))
        if len(names) < 2:
            return None, "ignored: constant in training"
        empty = ", one of them for empty cells" * ("" in names)
        return Feature(name, categories=names), f"{len(names)} categories, an input each{empty}"
    values = values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        return None, f"ignored: {'constant' if len(values) else 'empty'} in training"
    empty = counted(count := int(np.isnan(column.values).sum()), "empty cell")
    filled = f"; the training median fills {empty}" * bool(count)
    return Feature(name, fill=float(np.median(values))), f"a number, standardised{filled}"


def encode(table: Table, features: Sequence[Feature]) -> Floats:
    """The network's inputs for each row, before scaling."""
    width = sum(len(feature.categories) or 1 for feature in features)
    if width > MAX_COLUMNS:
        raise DataError(f"{table.name} makes over {MAX_COLUMNS:,} inputs; --ignore some columns.")
    check_size(len(table) * width, "split the table up")
    inputs, at = np.zeros((len(table), width)), 0
    plain = table.plain_row([feature.name for feature in features if not feature.categories])
    for feature in features:
        if feature.name in plain:
            inputs[0, at], at = plain[feature.name], at + 1
            continue
        if feature.categories:
            codes, names = categories(table.text(feature.name))
            places = {name: at + index for index, name in enumerate(feature.categories)}
            chosen = np.array([places.get(name, -1) for name in names])[codes]
            odd = chosen < 0
            inputs[~odd, chosen[~odd]] = 1
        else:
            values = table.numbers(feature.name)
            odd = np.isnan(values)
            inputs[:, at] = np.where(odd, feature.fill, values)
        if odd.any():
            _warn_of_odd_cells(table, feature, odd)
        at += len(feature.categories) or 1
    return inputs


def _warn_of_odd_cells(table: Table, feature: Feature, odd: Mask) -> None:
    name, count, first = feature.name, int(odd.sum()), table.place(int(odd.argmax()))
    if name in table.warned:
        return
    table.warned.add(name)
    if feature.categories:
        unseen = listed(dict.fromkeys(table.text(name)[odd]), 3)
        found, taken = f"{counted(count, 'cell')} that training never saw ({unseen})", "no category"
    else:
        found, taken = counted(count, "empty cell"), f"{feature.fill:g}, as is usual in training"
    log.warning("'%s' has %s, from %s on; taking %s.", name, found, first, taken)
