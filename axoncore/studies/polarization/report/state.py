"""Whether p collapses, and how much the answers depend on it."""

from ...comparisons import Comparison, tally
from ...page import Plot, Section, Table
from ..plan import Plan
from ..probes import COLLAPSED_DEGREES, OF_DIRECTIONS, OF_P, RESET_ALWAYS, SPREAD, UNTOUCHED
from ..runs import Results
from ..variants import B, C, E
from . import plots
from .evidence import judged, label, labelled, measure, probed

_COLUMNS = 5


def collapse(plan: Plan, results: Results) -> Section:
    rows, places, panels = [], [], {}
    for (task, regime, arm), runs in probed(plan, results, (B, C, E)).items():
        spreads = measure(runs, SPREAD).by_seed
        count = int((spreads < COLLAPSED_DEGREES).sum())
        seeds, name = f"{count} of {len(spreads)}", label(regime, arm)
        rows.append((task, name, f"{spreads.mean():.1f}°", f"{spreads.min():.1f}°", seeds))
        if count:
            places.append(f"{name} on {task}, in {seeds} seeds")
        if runs[0].paths and arm != E:
            note = ": collapsed" * (runs[0].measures[SPREAD] < COLLAPSED_DEGREES)
            where = label(regime, task)
            panels[f"{where}\n{arm}{note}"] = runs[0].paths
    how = (
        f"p has collapsed if its angular deviation is below {COLLAPSED_DEGREES}° over the test "
        "sequences, at their last step or at the greatest depth that training saw. It then points "
        "the same way whatever the input was."
    )
    headings = "Task", "Network", "Mean deviation", "Least", "Collapsed seeds"
    parts: list[str | Plot | Table] = [how, Table("In float.", headings, rows)]
    if panels:
        caption = "The first seed's p on some test sequences, with a colour for each class."
        parts.insert(1, Plot(caption, plots.paths(panels)))
    text = f"p collapses in {'; '.join(places)}." if places else "p collapses in no seed."
    return Section("Collapse of p", text, parts)


def _starred(each: Comparison) -> str:
    return f"{100 * each.difference.mean:+z.1f}" + "*" * (each.verdict in ("higher", "lower"))


def sensitivity(plan: Plan, results: Results) -> Section:
    networks = labelled(plan, results)
    names = [*OF_P, *OF_DIRECTIONS]
    families = {
        change: judged(
            {name: (measure(r, change), measure(r, UNTOUCHED)) for name, r in networks.items()}
        )
        for change in names
    }

    def table(changes: list[str]) -> Table:
        columns = zip(*(families[change] for change in changes), strict=True)
        rows = [
            (*name, f"{100 * measure(runs, UNTOUCHED).by_seed.mean():.1f}", *map(_starred, cells))
            for (name, runs), cells in zip(networks.items(), columns, strict=True)
        ]
        caption = "The change of accuracy, in points. A star passes Holm's rule in its column."
        return Table(caption, ("Task", "Network", "Accuracy", *changes), rows)

    how = (
        "The trained networks are disturbed as they run, in float, and scored at the depths that "
        "training saw. 'Once' is before the tail's first step, or half way through a recorded "
        "sequence. A reset is to (1, 0). Noise is Gaussian, on both coordinates."
    )
    text = f"With {RESET_ALWAYS}: {tally(families[RESET_ALWAYS]) or 'nothing was trained'}."
    return Section(
        "Sensitivity to p", text, [how, table(names[:_COLUMNS]), table(names[_COLUMNS:])]
    )
