"""Whether p collapses, and how much the answers depend on it."""

from ...comparisons import tally
from ...page import Plot, Section, Table
from ..plan import THROUGH_TIME, Plan
from ..probes import COLLAPSED_DEGREES, OF_DIRECTIONS, OF_P, RESET_ALWAYS, SPREAD, UNTOUCHED
from ..runs import Results
from ..variants import B, C, E
from . import plots
from .evidence import judged, label, labelled, measure, probed


def collapse(plan: Plan, results: Results) -> Section:
    rows, places, panels = [], [], {}
    for (task, regime, arm), runs in probed(plan, results, (B, C, E)).items():
        spreads = measure(runs, SPREAD).by_seed
        count = int((spreads < COLLAPSED_DEGREES).sum())
        seeds, name = f"{count} of {len(spreads)}", label(regime, arm)
        rows.append((task, name, f"{spreads.mean():.1f}°", f"{spreads.min():.1f}°", seeds))
        if count:
            places.append(f"{task}, {name} ({seeds} seeds)")
        if runs[0].paths and arm != E:
            note = ": collapsed" * (runs[0].measures[SPREAD] < COLLAPSED_DEGREES)
            where = task if regime == THROUGH_TIME else f"{task}, {regime}"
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
    text = f"p collapses on {'; '.join(places)}." if places else "p collapses in no seed."
    return Section("Collapse of p", text, parts)


def sensitivity(plan: Plan, results: Results) -> Section:
    networks = labelled(plan, results)
    changes = [*OF_P, *OF_DIRECTIONS]
    families = {
        change: judged(
            {name: (measure(r, change), measure(r, UNTOUCHED)) for name, r in networks.items()}
        )
        for change in changes
    }
    rows = [
        (
            *(*name, f"{100 * measure(runs, UNTOUCHED).by_seed.mean():.1f}"),
            *(
                f"{100 * each.difference.mean:+z.1f}" + "*" * (each.verdict in ("higher", "lower"))
                for each in (families[change][index] for change in changes)
            ),
        )
        for index, (name, runs) in enumerate(networks.items())
    ]
    how = (
        "The trained networks are disturbed as they run, in float, and scored at the depths that "
        "training saw. 'Once' is before the tail's first step, or half way through a recorded "
        "sequence. A reset is to (1, 0). Noise is Gaussian, on both coordinates."
    )
    caption = "The change of accuracy, in points. A star passes Holm's correction in its column."
    table = Table(caption, ("Task", "Network", "Accuracy", *changes), rows)
    text = f"With {RESET_ALWAYS}: {tally(families[RESET_ALWAYS]) or 'nothing was trained'}."
    return Section("Sensitivity to p", text, [how, table])
