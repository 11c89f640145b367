"""Run each seed of each job of a study at most once, wherever its workers are."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

import msgspec
from threadpoolctl import threadpool_limits

from axoncore import data, hw, model
from axoncore.model.errors import ToolError
from axoncore.model.progress import Progress, log

from .folder import Folder
from .splits import quiet
from .workers import Workers

_REPORTS = {"claims", "comparisons", "fixed_point", "page", "report", "statistics"}


class Job[Run](Protocol):
    """The first `seeds` seeds of one experiment. It is pickled on its way to a worker."""

    @property
    def name(self) -> Hashable: ...

    @property
    def seeds(self) -> int: ...

    def causes(self, seed: int) -> Any:
        """All that decides a run, but for the code."""

    def run(self, seeds: list[int], progress: Progress) -> Mapping[int, Run]: ...


def run_jobs[Run](
    jobs: Sequence[Job[Run]], kind: type[Run], folder: Folder, workers: Workers, progress: Progress
) -> dict[Any, list[Run]]:
    """By name and seed: what the folder's journal has from the same code, and the rest, added."""
    code, runs = code_digest(), folder.recall(kind)
    keys = [[_key(code, job, seed) for seed in range(job.seeds)] for job in jobs]
    wanted = {key for each in keys for key in each}
    if found := len(wanted & runs.keys()):
        log.info("Resuming: %d of %d runs are done", found, len(wanted))
    calls, keys_of_call, claimed = [], [], set(runs)
    for job, of_seed in zip(jobs, keys, strict=True):
        if seeds := [seed for seed, key in enumerate(of_seed) if key not in claimed]:
            claimed.update(of_seed)  # two names may stand for one experiment
            calls.append(partial(_run, code, job, seeds))
            keys_of_call.append(of_seed)
    with closing(workers.finish(calls, progress)) as finished:
        for index, by_seed in finished:
            new = {keys_of_call[index][seed]: run for seed, run in by_seed.items()}
            folder.record(new)
            runs |= new
    return {job.name: [runs[key] for key in each] for job, each in zip(jobs, keys, strict=True)}


@cache
def code_digest() -> str:
    """Of the code that makes runs. That which only reports on them may change."""
    here = Path(__file__).parent
    files = [path for part in (data, hw, model) for path in Path(*part.__path__).glob("*.py")]
    files += [path for path in here.rglob("*.py") if not {path.stem, path.parent.name} & _REPORTS]
    digests = sorted(hashlib.sha256(path.read_text("utf-8").encode()).digest() for path in files)
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _key(code: str, job: Job[Any], seed: int) -> str:
    return hashlib.sha256(msgspec.json.encode((code, job.causes(seed), seed))).hexdigest()[:24]


def _run[Run](code: str, job: Job[Run], seeds: list[int], progress: Progress) -> Mapping[int, Run]:
    if code != code_digest():
        raise ToolError("A worker has another version of axoncore; install the same one on each.")
    # With one thread each, workers do not crowd each other, and sums round alike everywhere.
    with quiet(), threadpool_limits(1):
        return job.run(seeds, progress)
