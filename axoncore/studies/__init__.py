"""Experiments that end in a report. docs/studies.md describes them."""

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from types import ModuleType
from typing import Any

from axoncore.model.errors import SettingsError
from axoncore.model.progress import Progress, silent

from . import polarization, reflectron
from .folder import Folder
from .page import render
from .runner import run_jobs
from .workers import Workers

_STUDIES: dict[str, ModuleType] = {"polarization": polarization, "reflectron": reflectron}
MAX_SEEDS = 1000


@dataclass(frozen=True, kw_only=True)
class Study:
    report: Path
    """One HTML file that needs no other."""
    table: Path
    """A CSV file with a row for each run."""
    runs: int
    findings: dict[str, str]
    """The report's verdicts, by its headings."""


def study(
    name: str,
    output: str | Path,
    *,
    quick: bool = False,
    seeds: int | None = None,
    data: Any = None,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress = silent,
    **columns: Any,
) -> Study:
    """Run the study `name`, and write its report into the folder `output`.

    Runs that an earlier call left there are not repeated. `data` and `columns` are whatever
    `load_data` takes, and replace the study's own data sets. The runs are spread over `workers`
    processes, by default one for each core, or over the Dask `cluster` at an address.
    """
    if (subject := _STUDIES.get(name := name.lower())) is None:
        raise SettingsError(f"There is no study '{name}'; choose {', '.join(_STUDIES)}.")
    if seeds is not None and not (isinstance(seeds, Integral) and 2 <= seeds <= MAX_SEEDS):
        raise SettingsError(f"A study compares 2 to {MAX_SEEDS} seeds, not {seeds!r}.")
    folder, place = Folder(Path(output), name), Workers(workers, cluster)
    plan = subject.make_plan(quick, seeds, data, columns)
    results = run_jobs(plan.jobs, subject.Run, folder, place, progress)
    header, *rows = subject.csv_rows(plan.jobs, results)
    folder.write_table(header, rows)
    page = subject.make_page(plan, results)
    folder.write_report(render(page))
    findings = {each.title: each.finding for each in page.sections if each.finding}
    return Study(report=folder.report, table=folder.table, runs=len(rows), findings=findings)
