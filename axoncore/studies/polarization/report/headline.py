"""The article's two examples, on the simulated RTL."""

from typing import NamedTuple

from ...comparisons import Scores
from ...page import Section, Table
from ..plan import C_WITHOUT_ALPHA, MODE, ON_A_RESERVOIR, RADAR, THROUGH_TIME
from ..runs import Name, Results
from ..tasks import HORIZON
from ..variants import A, B, C
from .evidence import Runs, accuracy, each_seed, judged, percent


class _Line(NamedTuple):
    what: str
    arms: tuple[Name, Name]
    """The network, and the same with alpha = 0."""
    depths: tuple[int, int]
    goal: float
    article: str


_HELD = (MODE.name, ON_A_RESERVOIR, C), (MODE.name, ON_A_RESERVOIR, C_WITHOUT_ALPHA)
_TAIL = (RADAR.name, THROUGH_TIME, B), (RADAR.name, THROUGH_TIME, A)
_LINES = (
    _Line(f"Mode at depth {HORIZON}", _HELD, (HORIZON, HORIZON), 0.99, "100 at depth 11"),
    _Line("Mode over depths 1-11", _HELD, (1, 11), 0.97, "87.5"),
    _Line(f"Radar over depths 1-{RADAR.depth}", _TAIL, (1, RADAR.depth), 0.99, "92.9"),
)
_TITLE = "The article's examples, on the simulated RTL"


def _on_rtl(runs: Runs, first: int, last: int) -> Scores:
    scores = each_seed(runs, lambda run: run.rtl_accuracy[first - 1 : last])
    return scores._replace(step=1 / runs[0].rtl_sequences)


def headline(results: Results) -> Section:
    ran = {name: results[name] for name in (*_HELD, *_TAIL)}
    lines = [x for x in _LINES if all(run.rtl_accuracy for name in x.arms for run in ran[name])]
    pairs = {
        (line.what, ""): (_on_rtl(ran[a], *line.depths), _on_rtl(ran[b], *line.depths))
        for line in lines
        for a, b in [line.arms]
    }
    sentences, rows = [], []
    for line, each, (ours, plain) in zip(lines, judged(pairs), pairs.values(), strict=True):
        mean, runs = ours.by_seed.mean(), ran[line.arms[0]]
        met = "meets" if round(mean, 9) >= line.goal else "misses"
        sentences.append(
            f"{line.what}: {mean:.1%}, which {met} the goal of {line.goal:.0%}, and is "
            f"{each.interval} points from alpha = 0."
        )
        golden = f"{percent(accuracy(runs, *line.depths))} on {runs[0].test_sequences}"
        scores = percent(ours), percent(plain), f"{each.interval}, {each.verdict}"
        rows.append((line.what, runs[0].rtl_sequences, *scores, golden, line.article))
    for line in _LINES:
        if line not in lines:
            sentences.append(f"{line.what} is not measured: a seed did not reach the engine.")
    wrong = sum(run.rtl_mismatches for runs in ran.values() for run in runs)
    sentences.append(f"{wrong:,} of the RTL's outputs differ from the golden model's.")
    names = "Test", "Sequences", "RTL", "alpha = 0", "Difference", "Golden model", "Article"
    headings, *measures = zip(names, *rows, strict=True)  # a test's row is too wide for the page
    how = (
        "This is the iCEBreaker's RTL in Verilator, not a board. Mode has a learned controller on "
        f"a frozen reservoir, trained to depth {MODE.depth}. Radar has the autonomous network, "
        "trained through time. The simulator is slow, so it takes the first few of each seed's "
        "test sequences, and the golden model takes them all. The article does not define its "
        "tasks: ours are a reconstruction, so its figures are not of the same data."
    )
    table = Table("Accuracy in percent: the mean over seeds, and its interval.", headings, measures)
    return Section(_TITLE, " ".join(sentences), [how, table])
