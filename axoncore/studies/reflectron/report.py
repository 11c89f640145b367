"""The study's page: its main results, its costs and its method."""

from collections import Counter
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from ..comparisons import Comparison, add_legend, compare, interval_plot, panels, tally
from ..fixed_point import fixed_point
from ..page import Page, Plot, Section, Table
from ..statistics import LEVEL, RULES
from . import article, claims
from .claims import UNDER, collapses, mean_and_spread
from .plan import ARTICLE, BATCH, DEFAULTS, EQUAL_PARAMETERS, MLP, REFLECTRONS, REGIMES, Plan
from .runs import Results, Run, accuracies, scores, typical_cycles

_NEAR = 2  # points
_ARMS = [MLP, *dict.fromkeys(EQUAL_PARAMETERS.values()), *REFLECTRONS]


def make_page(plan: Plan, results: Results) -> Page:
    introduction = (
        'This reruns the experiment of the article "Introducing the Reflectron" on '
        f"{', '.join(plan.experiments)}, with {plan.seeds} seeds and {plan.epochs} epochs. "
        "Differences are in points of held-out float accuracy."
    )
    if plan.quick:
        introduction += " It is a quick run: it shows that the study works, and settles little."
    even = {name: runs[: plan.seeds] for name, runs in results.items()}
    sections = [
        *(_accuracy(plan, even, regime) for regime in (DEFAULTS, ARTICLE)),
        claims.steps(plan, results),
        _cycles(plan, even),
        claims.rescue(plan, results),
        claims.spread(plan, results),
        claims.reflections(plan, results),
        claims.saturation(plan, even),
        _fixed_point(results),
        _method(plan),
    ]
    return Page("The Reflectron against the MLP", introduction, sections)


def _printed(plan: Plan, data: str) -> dict[str, float]:
    """The article's accuracies, by arm. It prints one MLP of equal parameters for both kinds."""
    if not (figures := plan.experiments[data].accuracies):
        return {}
    printed = dict(zip((MLP, EQUAL_PARAMETERS["N2S"], "N2S", "S2S"), figures, strict=True))
    return printed | {EQUAL_PARAMETERS["S2S"]: figures[1]}


def _accuracy(plan: Plan, results: Results, regime: str) -> Section:
    runs = {(data, arm): results[data, regime, arm] for data in plan.experiments for arm in _ARMS}
    rivals = {"neurons": dict.fromkeys(REFLECTRONS, MLP), "parameters": EQUAL_PARAMETERS}
    families = {
        equal: compare(
            {
                (data, arm): (runs[data, arm], runs[data, rival[arm]])
                for data, arm in product(plan.experiments, REFLECTRONS)
            },
            scores,
        )
        for equal, rival in rivals.items()
    }
    finding = _advantage(*families.values()) + "".join(
        f" Against equal {equal}: {tally(family)}." for equal, family in families.items()
    )
    if regime == ARTICLE:
        finding += _agreement(plan, runs)
    rows = [
        (
            *(data, arm, f"{each[0].parameters:,}"),
            f"{100 * figure:.1f}" if (figure := _printed(plan, data).get(arm)) else "",
            *(mean_and_spread(each), _integer_mean(each), collapses(each)),
        )
        for (data, arm), each in runs.items()
    ]
    differences = [
        (a.data, a.label, a.interval, a.verdict, b.interval, b.verdict, _printed_gain(plan, b))
        for a, b in zip(*families.values(), strict=True)
    ]
    parts: list[Plot | Table] = [
        Plot("Each seed's accuracy.", _seeds_plot(plan, runs)),
        Table(
            "Held-out accuracy in percent: the mean, and the standard deviation over seeds.",
            ("Data", "Arm", "Parameters", "Article", "Float", "Integer", "Collapsed seeds"),
            rows,
        ),
        *(
            Plot(f"Each arm minus the MLP of equal {equal}.", interval_plot(family))
            for equal, family in families.items()
        ),
        Table(
            f"Each arm minus an MLP, with the {LEVEL:.0%} interval.",
            ("Data", "Arm", "Equal neurons", "", "Equal parameters", "", "In the article"),
            differences,
        ),
    ]
    return Section(f"Accuracy {UNDER[regime]}", finding, parts)


def _advantage(neurons: list[Comparison], parameters: list[Comparison]) -> str:
    pairs = list(zip(neurons, parameters, strict=True))
    if won := {a.data: None for a, b in pairs if a.verdict == b.verdict == "higher"}:
        return f"A Reflectron beats both MLPs on {', '.join(won)}."
    if all({a.verdict, b.verdict} & {"tie", "lower"} for a, b in pairs):
        return "No advantage: every Reflectron ties with an MLP or loses to one."
    most = 100 * max(min(a.difference.high, b.difference.high) for a, b in pairs)
    return (
        "No advantage shown: no Reflectron is clearly better than both MLPs, though the intervals "
        f"leave room for up to {most:.1f} points."
    )


def _agreement(plan: Plan, runs: dict[tuple[str, str], list[Run]]) -> str:
    gaps = {
        f"{arm} on {data}": 100 * (accuracies(runs[data, arm]).mean() - figure)
        for data in plan.experiments
        for arm, figure in _printed(plan, data).items()
    }
    if not gaps:
        return ""
    near, worst = (
        sum(abs(gap) <= _NEAR for gap in gaps.values()),
        max(gaps, key=lambda k: abs(gaps[k])),
    )
    return (
        f" {near} of our {len(gaps)} means are within {_NEAR} points of the article's; the "
        f"furthest is {worst}, at {gaps[worst]:+.1f}."
    )


def _printed_gain(plan: Plan, each: Comparison) -> str:
    printed = _printed(plan, each.data)
    if each.label not in printed:
        return ""
    return f"{100 * (printed[each.label] - printed[EQUAL_PARAMETERS[each.label]]):+.1f}"


def _integer_mean(runs: list[Run]) -> str:
    scores = [run.integer_accuracy for run in runs if run.integer_accuracy is not None]
    if not scores:
        return "no model"
    return f"{100 * np.mean(scores):.1f}" + f" (only {len(scores)} seeds)" * (
        len(scores) < len(runs)
    )


def _seeds_plot(plan: Plan, runs: dict[tuple[str, str], list[Run]]) -> Figure:
    figure, axes = panels(dict.fromkeys(plan.experiments, _ARMS), "float accuracy, in percent")
    handles = {}
    for (data, arm), each in runs.items():
        row, plot, scores = _ARMS.index(arm), axes[data].plot, 100 * accuracies(each)
        rows = row + np.linspace(-0.25, 0.25, len(each))
        (handles["a seed"],) = plot(scores, rows, ".", color="C0", alpha=0.5)
        (handles["our mean"],) = plot(scores.mean(), row, "k|", markersize=13, markeredgewidth=2)
        if printed := _printed(plan, data).get(arm):
            (handles["the article"],) = plot(100 * printed, row, "D", color="C1", fillstyle="none")
    add_legend(figure, handles)
    return figure


def _cycles(plan: Plan, results: Results) -> Section:
    rows, ratios = [], dict[str, list[float]]()
    for data in plan.experiments:
        cycles = {arm: typical_cycles(results[data, DEFAULTS, arm]) for arm in _ARMS}
        for arm, count in cycles.items():
            runs, multiples = results[data, DEFAULTS, arm], []
            for rival in (MLP, EQUAL_PARAMETERS.get(arm)):
                unit = cycles[rival] if rival else None
                multiples.append(f"{count / unit:.2f}" if count and unit else "")
                if count and unit and rival == MLP:
                    ratios.setdefault(arm, []).append(count / unit)
            bits = Counter(run.weight_bits or run.problem for run in runs).most_common()
            widths = "; ".join(f"{text} ({seeds})" for text, seeds in bits)
            rows.append((data, arm, f"{count:g}" if count else "none", *multiples, widths))

    def cost(arm: str) -> str:
        if arm not in ratios:
            return f"{arm} could not be compared"
        span = " to ".join(dict.fromkeys(f"{pick(ratios[arm]):.1f}" for pick in (min, max)))
        printed = article.RUN_TIMES.get(arm)
        return f"{arm} {span}" + f" (the article's software: {printed})" * bool(printed)

    table = Table(
        "Sustained cycles a step, with the fastest number of interleaved streams, by the engine's "
        "own counter: the median over the seeds that were trained with our defaults.",
        ("Data", "Arm", "Cycles", "Times the MLP", "Times its equal", "Weight bits (seeds)"),
        rows,
    )
    costs = ", ".join(map(cost, REFLECTRONS))
    finding = f"Simulated, not on a board. As multiples of the MLP of equal neurons: {costs}."
    return Section("Cycles on the iCEBreaker's RTL", finding, [table])


def _fixed_point(results: Results) -> Section:
    runs = [run for each in results.values() for run in each]
    changes = [
        r.integer_accuracy - r.float_accuracy for r in runs if r.integer_accuracy is not None
    ]
    return fixed_point(results, changes)


def _method(plan: Plan) -> Section:
    firsts = {job.name: job for job in plan.jobs}
    rows = [
        (
            *(data, regime, len(job.source[0].training), len(job.source[0].held_out)),
            "-".join(map(str, job.settings.hidden)),
            "z-scores" if job.standardised else "raw",
            f"{experiment.learning_rate if regime == ARTICLE else job.settings.learning_rate:g}",
        )
        for (data, experiment), regime in product(plan.experiments.items(), REGIMES)
        for job in [firsts[data, regime, MLP]]
    ]
    headings = "Data", "Training", "Samples", "Held out", "Hidden", "Inputs", "Learning rate"
    parts: list[str | Table] = [
        "Each seed draws its own held-out fifth, as axoncore train would from a file. All arms "
        "share a seed's split, and those of one shape share its first weights and its batches. "
        "The arms cross, unique and both are N2S with those settings. An MLP as large as an arm "
        "has the same proportions and the nearest number of parameters.",
        Table(
            f"In the article's training, S2S learns at {article.S2S_LEARNING_RATE}.", headings, rows
        ),
        "The article gives its learning rates, epochs, seeds, split and scaling. We do not have "
        "its code, so the rest is our reconstruction: the layers' equations and shapes, which "
        "give its parameter counts; the rings of circles; first weights in ±1/√n for the MLP too; "
        "and plain gradient descent at a constant rate on the cross-entropy, summed over batches "
        f"of {BATCH}. We chose that size because it came closest to the article's iris figures, "
        "so agreement on iris is no evidence for it. Other data is trained as wine is.",
        "Our defaults are those of axoncore train, but for the number of epochs: AdamW with a "
        "cosine schedule, batches of 32, weight decay, label smoothing and input noise. They were "
        "tuned on the built-in training splits, which overlap the held-out parts here.",
        f"{RULES} The seeds' splits overlap: the intervals "
        "describe these data sets, and are too narrow for fresh data.",
        "A seed has collapsed if it never predicts some class on its own training data, and is "
        "flat if it predicts just one. One that diverged is scored as always naming the commonest "
        "class.",
    ]
    return Section("Method", "", parts)
