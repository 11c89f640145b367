"""The study's page."""

from statistics import fmean

from ...fixed_point import fixed_point
from ...page import Page, Section, Table
from ...statistics import RULES
from ..plan import MODE, NEURONS, ON_A_RESERVOIR, RESERVOIR_NEURONS, SLOW, THROUGH_TIME, Plan
from ..runs import Results
from ..variants import B, C
from . import hypotheses, learning, rivals, state
from .headline import headline


def make_page(plan: Plan, results: Results) -> Page:
    introduction = (
        'This carries out the method of the article "Polarized Neural Networks" on '
        f"{', '.join(plan.tasks)}, with {plan.scale.seeds} seeds. Differences are in points of "
        "test accuracy. Scores are of the golden model, which the chip equals bit for bit, unless "
        "they are said to be in float or on the RTL."
    )
    if plan.quick:
        introduction += " It is a quick run: it shows that the study works, and settles little."
    has_own_tasks = (MODE.name, ON_A_RESERVOIR, C) in results
    sections = [headline(results)] if has_own_tasks else []
    sections += [
        hypotheses.causality(plan, results),
        hypotheses.retention(plan, results),
        hypotheses.structure(plan, results),
        hypotheses.control(plan, results),
        hypotheses.orientations(plan, results),
        rivals.variants(plan, results),
        *rivals.depths(plan, results),
        rivals.sizes(plan, results),
        rivals.sweeps(plan, results),
        state.collapse(plan, results),
        state.sensitivity(plan, results),
    ]
    if has_own_tasks:
        sections += [learning.combinations(results), learning.adaptation(plan, results)]
    sections += [learning.local_rule(plan, results), _fixed_point(results), _method(plan)]
    return Page("Polarized networks against their ablations", introduction, sections)


def _fixed_point(results: Results) -> Section:
    runs = [run for each in results.values() for run in each]
    changes = [
        fmean(r.golden_accuracy) - fmean(r.float_accuracy) for r in runs if r.golden_accuracy
    ]
    return fixed_point(results, changes)


def _method(plan: Plan) -> Section:
    rows = [
        (
            *(job.task.name, len(material.inputs), len(material.validation.inputs)),
            *(len(material.test.inputs), material.classes, job.settings.epochs),
            job.settings.readout,
        )
        for job in plan.jobs
        if job.name[1:] == (THROUGH_TIME, B)
        for material in [job.task[0]]
    ]
    headings = "Task", "Training", "Validation", "Test", "Classes", "Epochs", "Readout"
    parts: list[str | Table] = [
        "Radar and mode are our reconstruction of the article's examples 06 and 07: a short "
        "history shows the class, and a tail of identical inputs follows. Depth counts the tail's "
        "steps. In distract, two noisy steps point one of 16 ways, and each step of the tail "
        "points another way at random; a third input says which is which. Each seed draws these "
        "afresh. A data set is pooled, and each seed holds out a fifth for the test and a fifth of "
        "the rest for validation, so its scores are not those of an archive's own split.",
        Table("Sequences of the first seed.", headings, rows),
        f"A, B, E and F have {NEURONS} neurons and a seed's same first weights. Every other "
        "network has the size with the nearest number of trained parameters, a controller's "
        "included. All share a seed's data, batches and epochs, and the defaults of axoncore "
        f"train, but for no input noise. A frozen reservoir has {RESERVOIR_NEURONS} neurons and a "
        f"radius of 0.9. On it, and on the compass task, C has an eta of {SLOW}. These settings "
        "were fixed on validation data, and only the sweeps change them. Where p cannot matter, "
        "in A, D and F, the layer is compiled as the plain one that it equals.",
        f"{RULES} A data set's splits overlap, so its intervals are too narrow for fresh data.",
        "A claim is supported if all its comparisons are higher, and supported in places if some "
        "are and none is lower. It is mixed if some are higher and some lower. With none higher, "
        "it is contradicted where they are lower, not supported if all tie, and else not shown. A "
        "seed that diverged is scored as always naming the commonest class.",
    ]
    return Section("Method", "", parts)
