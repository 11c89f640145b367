"""The main job, from data to a verified engine."""

from dataclasses import dataclass
from pathlib import Path

from .benchmark import Benchmark, bench
from .data import load_splits
from .model.model import Model
from .model.progress import Progress, log, silent
from .plots import plot_paths
from .training import train
from .verification import Verification, verify


@dataclass(frozen=True)
class Demo:
    model: Model
    verification: Verification
    benchmark: Benchmark
    model_path: Path
    plot_path: Path


def demo(folder: str | Path = "axoncore-demo", *, progress: Progress = silent) -> Demo:
    """Train on JapaneseVowels, verify and time the simulated iCEBreaker, and plot p's paths."""
    model_path, plot_path = Path(folder) / "vowels.axon", Path(folder) / "paths.png"
    Path(folder).mkdir(parents=True, exist_ok=True)
    training, test = load_splits("japanese-vowels")
    log.info("Training a polarized network of 48 neurons on JapaneseVowels")
    model = train("polarized", training, test=test, progress=progress)
    model.save(model_path)
    plot_paths(model, test, plot_path)
    log.info("Running the test sequences through the UART pins of the simulated iCEBreaker")
    verification = verify(model, test, progress=progress)
    return Demo(model, verification, bench(model, test, streams=1), model_path, plot_path)
