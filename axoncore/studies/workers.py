"""Where a study's jobs run: in this process, on local cores, or on a Dask cluster."""

import signal
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral

import loky

from axoncore.model.errors import SettingsError, ToolError
from axoncore.model.progress import Progress, log, part_of, silent

_TASK = "Running the study"
_MOST_BY_DEFAULT = 8  # each holds JAX and its programs, about a gigabyte
_CONNECT_S = 4
_TICK_S = 1
_IDLE_S = 20  # after which a worker leaves, so that none outlives a study that was killed
_RESUME = "run the study again to resume"


@dataclass(frozen=True)
class Workers:
    """`count` local processes, by default one for each core, or the `cluster` at an address."""

    count: int | None = None
    cluster: str | None = None

    def __post_init__(self) -> None:
        if self.count is not None and not (isinstance(self.count, Integral) and self.count >= 1):
            raise SettingsError(f"A study needs 1 worker or more, not {self.count!r}.")
        if self.cluster is not None and self.count is not None:
            raise SettingsError("A cluster has its own workers; give --cluster or --workers.")
        if self.cluster is not None and not (isinstance(self.cluster, str) and self.cluster):
            raise SettingsError(
                f"{self.cluster!r} is no cluster's address; give one such as tcp://HOST:8786."
            )

    def finish[T](
        self, calls: Sequence[Callable[[Progress], T]], progress: Progress
    ) -> Generator[tuple[int, T]]:
        """The index and result of each call, as it ends. Closing it abandons the others."""
        count = min(int(self.count or min(loky.cpu_count(), _MOST_BY_DEFAULT)), len(calls))
        if not calls or (count == 1 and not self.cluster):
            for index, call in enumerate(calls):
                share = part_of(progress, index, 1, len(calls))
                yield index, call(_renamed(share))
            return
        with _cluster(self.cluster) if self.cluster else _processes(count) as executor:
            waiting = {executor.submit(call, silent): index for index, call in enumerate(calls)}
            while waiting:
                progress(_TASK, len(calls) - len(waiting), len(calls))
                ended = wait(waiting, _TICK_S, FIRST_COMPLETED).done
                for future in sorted(ended, key=lambda each: each.exception() is not None):
                    yield waiting.pop(future), future.result()
        progress(_TASK, len(calls), len(calls))


def _renamed(progress: Progress) -> Progress:
    return lambda task, done, total: progress(_TASK, done, total)


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    """loky's talk through pipes, and do not run the caller's script again as they start."""
    executor = loky.ProcessPoolExecutor(count, timeout=_IDLE_S, initializer=_ignore_interrupts)
    try:
        yield executor
    except BrokenExecutor as error:
        raise ToolError(
            f"A worker died, perhaps for want of memory; {_RESUME}, with fewer --workers."
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


def _ignore_interrupts() -> None:
    """Ctrl-C reaches every process, and the study's own ends the others."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    from distributed import Client, KilledWorker
    from distributed.client import FutureCancelledError
    from distributed.comm import get_address_host_port

    try:
        get_address_host_port(address)  # a Client that cannot parse it hangs as it closes
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError, NotImplementedError) as error:
        raise ToolError(
            f"No Dask scheduler answers at '{address}'; give the address that `dask scheduler` "
            "prints, or leave out --cluster."
        ) from error
    with client:
        if not client.nthreads():
            log.warning("The cluster has no workers yet; waiting for `dask worker %s`", address)
        try:
            yield client.get_executor(pure=False)
        except (CancelledError, FutureCancelledError, KilledWorker) as error:
            raise ToolError(
                f"The cluster at '{address}' lost a job; see its logs, and {_RESUME}."
            ) from error
        except ImportError as error:
            raise ToolError(
                f"A worker of the cluster cannot run the study ({error}); install the same "
                "axoncore on each."
            ) from error
