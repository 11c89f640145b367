"""What a study asks of the simulated RTL."""

from contextlib import AbstractContextManager

from axoncore.benchmark import count_cycles, random_inputs
from axoncore.link import Link
from axoncore.model.errors import CompileError, FitError
from axoncore.model.graph import Graph
from axoncore.model.progress import silent
from axoncore.targets import Target

BOARD = "icebreaker"


def connect() -> AbstractContextManager[Link]:
    return Target("sim", BOARD).connect()


def cycles_per_step(link: Link, graph: Graph) -> float:
    """Sustained, with the fastest number of interleaved streams."""
    counted = count_cycles(link, graph, random_inputs(graph), None, silent)
    return counted.by_streams[counted.streams]


def problem_of(error: CompileError | FitError) -> str:
    return "does not fit" if isinstance(error, FitError) else "refused by the compiler"
