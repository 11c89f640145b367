"""Measure tables of docs/performance.md and docs/networks.md. `make figures` runs this."""

import logging
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from timeit import timeit

import numpy as np
from skl2onnx import to_onnx
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import axoncore
from axoncore.model.batches import Examples
from axoncore.model.model import Scaling
from axoncore.model.settings import make_settings
from axoncore.model.training import fit_seeds
from axoncore.studies.reflectron.article import EXPERIMENTS

SEEDS = 10


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def untrained(net: str, widths: tuple[int, ...]) -> axoncore.Model:
    """Speed follows from the shape alone."""
    x = np.random.default_rng(0).normal(size=(60, 1, widths[0]))
    data = axoncore.load_data(x, np.arange(60) % widths[-1])
    return axoncore.train(net, data, hidden=widths[1:-1], epochs=0, weight_bits=8)


def link() -> None:
    heading("Board", "Baud", "Load", "Round trip", "Steps a second", "Share of the wire")
    model = axoncore.train("polarized", "japanese-vowels")
    for board, baud in product(("icebreaker", "ecpix-5"), (3_000_000, 12_000_000)):
        speed = axoncore.bench(model, board=board, baud=baud, streams=1).link
        times = (f"{1e3 * s:.1f} ms" for s in (speed.load_s, speed.latency_percentiles_s["p50"]))
        rates = f"{speed.steps_per_second:,.0f}", f"{speed.share_of_wire:.0%}"
        row(f"`{board}`", f"{baud:,}", *times, *rates)


def accuracy() -> None:
    heading("Preset", "Parameters", "Seed 0", "Mean", "Lowest", "Float mean", "Lowest agreement")
    scores = {}
    for net in ("polarized", "rnn", "gru", "lstm", "mlp"):
        models = [axoncore.train(net, "japanese-vowels", seed=seed) for seed in range(SEEDS)]
        keys = ("accuracy", "float_accuracy", "float_agreement")
        scores[net], real, agreed = (np.array([m.training[k] for m in models]) for k in keys)
        shares = (scores[net][0], scores[net].mean(), scores[net].min(), real.mean(), agreed.min())
        row(net, f"{models[0].network.parameters:,}", *(f"{share:.2%}" for share in shares))
    gain = 100 * (scores["polarized"] - scores["rnn"])
    error = gain.std(ddof=1) / SEEDS**0.5
    print(f"\npolarized - rnn, paired: {gain.mean():+.2f} points, standard error {error:.2f}")


def controllers() -> None:
    heading("Example", "Mean", "Lowest", "With the controller's weights zeroed")
    for name in ("gate", "select"):
        path = Path(__file__).with_name(f"{name}.toml")
        models = [axoncore.train(path, "distract", seed=seed) for seed in range(SEEDS)]
        ours = [model.training["accuracy"] for model in models]
        blinded, test = [], axoncore.load_data("distract:test")
        for model in models:
            port, memory = model.network.layers
            layers = replace(port, weights=0 * port.weights), memory
            blind = replace(model, network=replace(model.network, layers=layers))
            blinded.append(np.mean(axoncore.predict(blind, test).labels == test.y))
        shares = np.mean(ours), min(ours), np.mean(blinded)
        row(f"`{name}`", *(f"{share:.1%}" for share in shares))


def reflectron() -> None:
    heading("Data", "Hidden", "MLP", "N2S", "S2S")
    for data, hidden in (("iris", "8"), *product(EXPERIMENTS, ["16,8"])):
        means = []
        for net in ("mlp", "n2s", "s2s"):
            models = (axoncore.train(net, data, hidden=hidden, seed=seed) for seed in range(SEEDS))
            means.append(f"{np.mean([model.training['accuracy'] for model in models]):.2%}")
        row(data, hidden, *means)


def training() -> None:
    """Each side runs every epoch. JAX compiles afresh each time, and that is timed too."""
    heading("Breast cancer, 30-16-8-2, 200 epochs, batches of 32", "Time", "In fits")
    data, examples = axoncore.load_data("breast-cancer"), {}
    for seed in range(SEEDS):
        part = data.split(seed)[0]
        inputs = Scaling.fit(part.inputs.values)(part.inputs)
        examples[seed] = Examples(inputs, np.unique(part.y, return_inverse=True)[1])
    settings = make_settings("n2s", {"epochs": 200}).for_data(inputs)
    rival = MLPClassifier((16, 8), "tanh", batch_size=32, max_iter=200, n_iter_no_change=200)

    ours = timeit(lambda: fit_seeds(settings, examples, 2), number=1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        theirs = timeit(lambda: rival.fit(examples[0].inputs.values, examples[0].targets), number=7)
    assert rival.n_iter_ == 200
    row("scikit-learn's MLPClassifier, 7 fits", f"{theirs:.2f} s", 7)
    row(f"N2S, {SEEDS} seeds", f"{ours:.2f} s", f"{7 * ours / theirs:.1f}")


def seconds(job: Callable[[], object]) -> float:
    """The better of two runs."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def host() -> None:
    heading("Job", "Time")
    model, rng = untrained("polarized", (12, 48, 9)), np.random.default_rng(0)
    batch, long = rng.normal(size=(50_000, 20, 12)), rng.normal(size=(1, 10_000, 12))
    lstm, table = untrained("lstm", (12, 32, 9)), batch[:, :2].reshape(-1, 12)
    classes = (table[:, 0] * table[:, 1] > 0) + (table[:, 2] > 0).astype(int)
    jobs: dict[str, Callable[[], object]] = {
        "`predict`, 50,000 sequences of 20 steps, golden": lambda: axoncore.predict(model, batch),
        "The same, float": lambda: axoncore.predict(model, batch, on="float"),
        "`predict`, one sequence of 10,000 steps, golden": lambda: axoncore.predict(model, long),
        "The same, sim": lambda: axoncore.predict(model, long, on="sim"),
        "`predict`, an LSTM 12-32-9 on the 50,000, golden": lambda: axoncore.predict(lstm, batch),
        "`Classifier().fit`, 100,000 rows of 12": lambda: axoncore.Classifier().fit(table, classes),
    }
    for name, job in jobs.items():
        row(name, f"{seconds(job):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder, "mlp.onnx")
        rival = MLPClassifier((64, 32), random_state=0).fit(table[:2000], classes[:2000])
        exported.write_bytes(to_onnx(rival, table[:1]).SerializeToString())
        for rows in (1000, len(table)):
            job = partial(axoncore.import_onnx, exported, table[:rows])
            row(f"`import_onnx`, an MLP 12-64-32-3 on {rows:,} rows", f"{seconds(job):.2f} s")
        for command in (
            "--help",
            "demo",
            "predict axoncore-demo/vowels.axon japanese-vowels:test",
            "bench axoncore-demo/vowels.axon",
        ):
            words = [sys.executable, "-m", "axoncore", *command.split()]
            run = partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)
            row(f"`axoncore {command}`", f"{seconds(run):.2f} s")


if __name__ == "__main__":
    logging.getLogger("axoncore").setLevel(logging.ERROR)  # untrained models draw warnings
    for table in (link, accuracy, controllers, reflectron, training, host):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
