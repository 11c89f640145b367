"""Measure tables of docs/performance.md and docs/networks.md. `make figures` runs this."""

import logging
import os
import resource
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from subprocess import DEVNULL, PIPE
from time import process_time
from timeit import timeit

import numpy as np
import pandas as pd
from float32 import forward
from skl2onnx import to_onnx
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import axoncore
from axoncore.device import Device
from axoncore.model.batches import Examples
from axoncore.model.golden import Golden
from axoncore.model.model import Scaling
from axoncore.model.reference import Reference
from axoncore.model.sequences import Sequences
from axoncore.model.settings import make_settings
from axoncore.model.training import fit_seeds
from axoncore.studies.reflectron.article import EXPERIMENTS
from axoncore.suite import SHAPES, graph_of
from axoncore.targets import Target

SEEDS = 10
_TABLES = (4, 8, 3), (30, 16, 8, 2), (64, 128, 64, 10)
_SEQUENCES = (4, 16, 3), (12, 48, 9), (32, 256, 10)
_GATED = (4, 16, 3), (12, 32, 9), (32, 128, 10)
GOLDEN_SHAPES = {
    "mlp": (*_TABLES, (784, 128, 10)),
    "mlp, ReLU": _TABLES,
    "rnn": _SEQUENCES,
    "polarized": _SEQUENCES,
    "gru": _GATED,
    "lstm": _GATED,
    "n2s": _TABLES,
    "s2s": _TABLES,
}


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def untrained(net: str, widths: tuple[int, ...], **settings: object) -> axoncore.Model:
    """Speed follows from the shape alone."""
    x = np.random.default_rng(0).normal(size=(60, 1, widths[0]))
    data = axoncore.load_data(x, np.arange(60) % widths[-1])
    return axoncore.train(net, data, hidden=widths[1:-1], epochs=0, weight_bits=8, **settings)


def link() -> None:
    heading("Board", "Baud", "Load", "Round trip", "Steps a second", "Share of the wire")
    model = axoncore.train("polarized", "japanese-vowels")
    for board, baud in product(("icebreaker", "ecpix-5"), (3_000_000, 12_000_000)):
        speed = axoncore.bench(model, board=board, baud=baud, streams=1).link
        times = (f"{1e3 * s:.1f} ms" for s in (speed.load_s, speed.latency_percentiles_s["p50"]))
        rates = f"{speed.steps_per_second:,.0f}", f"{speed.share_of_wire:.0%}"
        row(f"`{board}`", f"{baud:,}", *times, *rates)


def sizes() -> None:
    """Every recurrent layer of 32 to 256 neurons with 4 inputs, on one stream of the iCEBreaker."""
    heading("Neurons", "Fewest MACs a cycle", "At", "Most", "At")
    rates = {}
    with Target("sim", baud=12_000_000).connect() as connection:
        for neurons in range(32, 257):
            device = Device(connection, graph_of("rnn", (4, neurons)))
            short, long = (device.replay([np.ones(4, np.int64)], steps) for steps in (2, 4))
            rates[neurons] = 2 * neurons * (neurons + 4) / (long - short)
    worst, best = min(rates, key=rates.get), max(rates, key=rates.get)
    row("32 to 256", f"{rates[worst]:.1f}", worst, f"{rates[best]:.1f}", best)


def desktop() -> None:
    """Float32 NumPy on one core, as the best of five runs. A recurrent shape has two outputs."""
    heading("Shape", "One stream", "1,024 streams")
    rng = np.random.default_rng(0)
    for net, widths, _ in (shape for shape in SHAPES if shape[2]):
        network = untrained(net, (*widths, 2) if net == "rnn" else widths).network
        times = []
        for streams in (1, 1024):
            steps = 20 if network.remembers else 1
            x = rng.normal(size=(20 * streams, steps, widths[0])).astype(np.float32)
            with threadpool_limits(1):
                job = partial(forward, network, x, streams)
                best = min(timeit(job, timer=process_time, number=1) for _ in range(5))
            times.append(f"{1e6 * best / (len(x) * steps):.2g} us")
        row(network.shape, *times)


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


def golden() -> None:
    """CPU time for a sample or a step, with one BLAS thread, as the best of five runs.

    Both sides get their inputs ready in their own format, and give each sequence's last outputs.
    The float32 pass runs at its best batch size.
    """
    heading("Preset", "Shape", "Batch", "Golden", "float32", "Ratio")
    rng = np.random.default_rng(0)
    for net, shapes in GOLDEN_SHAPES.items():
        for widths in shapes:
            relu = {"activation": "relu"} if net.endswith("ReLU") else {}
            model = untrained(net.split(",")[0], widths, **relu)
            network, steps = model.network, 20 if model.network.remembers else 1
            count = 4_000_000 // (steps * sum(widths))
            raw = Sequences(rng.normal(size=(count * steps, widths[0])), np.full(count, steps))
            real, integers = model.scaling(raw), model.quantise(raw)[0]
            x = real.values.astype(np.float32).reshape(count, steps, -1)
            wanted = Reference(network).answers(real.take(np.arange(100)))
            np.testing.assert_allclose(forward(network, x[:100], 64), wanted, atol=1e-4)

            jobs = [partial(Golden(model.compiled.graph).run, integers, every_step=False)]
            jobs += [partial(forward, network, x, batch) for batch in (256, 1024, 4096, count)]
            with threadpool_limits(1):  # in turns, so that a busy spell slows both sides
                rounds = [
                    [timeit(job, timer=process_time, number=1) for job in jobs] for _ in range(5)
                ]
            ours, *theirs = np.min(rounds, axis=0)
            times = (f"{1e9 * s / (count * steps):,.0f} ns" for s in (ours, min(theirs)))
            size = f"{count:,} x {steps}" if steps > 1 else f"{count:,}"
            row(net, network.shape, size, *times, f"{ours / min(theirs):.1f}")


def cpu_seconds() -> float:
    """Of this process, and of those of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime


def timed(name: str, job: Callable[[], object], calls: int = 1) -> None:
    """CPU time with one BLAS thread. A job of under 4 seconds gets the better of two runs."""
    with threadpool_limits(1):
        seconds = timeit(job, timer=cpu_seconds, number=calls)
        if seconds < 4:
            seconds = min(seconds, timeit(job, timer=cpu_seconds, number=calls))
    seconds /= calls
    row(name, f"{seconds:.2f} s" if seconds >= 0.1 else f"{1e3 * seconds:.2g} ms")


def command(line: str, folder: str, stdin: bytes = b"") -> None:
    """`serve` and `emulate` are timed until they say where they listen."""

    def run() -> None:
        words = [sys.executable, "-m", "axoncore", *line.split()]
        options = {"cwd": folder, "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"}}
        if not line.startswith(("serve", "emulate")):
            subprocess.run(words, input=stdin, check=True, capture_output=True, **options)
            return
        with subprocess.Popen(words, stdout=PIPE, stderr=DEVNULL, **options) as server:
            address = server.stdout.readline()
            server.terminate()
        assert address

    timed(f"`axoncore {line}`" + f", {len(stdin.splitlines()):,} lines" * bool(stdin), run)


def host() -> None:
    """What needs no simulator."""
    heading("Job", "CPU time")
    model, rng = untrained("polarized", (12, 48, 9)), np.random.default_rng(0)
    batch, long = rng.normal(size=(50_000, 20, 12)), rng.normal(size=(1, 10_000, 12))
    ragged = [batch[k, : 1 + k % 20] for k in range(len(batch))]
    lstm, table = untrained("lstm", (12, 32, 9)), batch[:, :2].reshape(-1, 12)
    classes = (table[:, 0] * table[:, 1] > 0) + (table[:, 2] > 0).astype(int)
    large, predict = untrained("mlp", (784, 512, 512, 10)), axoncore.predict
    row_of_784 = rng.normal(size=(1, 1, 784))

    timed("`predict`, 50,000 sequences of 20 steps, golden", partial(predict, model, batch))
    timed("The same, float", partial(predict, model, batch, on="float"))
    timed("`predict`, a list of 50,000 of 1 to 20 steps", partial(predict, model, ragged))
    timed("`predict`, one sequence of 20 steps", partial(predict, model, batch[:1]), 20)
    timed("`predict`, one sequence of 10,000 steps, golden", partial(predict, model, long))
    timed("The same, float", partial(predict, model, long, on="float"))
    timed("`predict`, an LSTM 12-32-9 on the 50,000", partial(predict, lstm, batch))
    timed("`predict`, an MLP 784-512-512-10 on one row", partial(predict, large, row_of_784), 20)
    timed(
        "`inspect`, 10,000 sequences of 20 steps", partial(axoncore.inspect, model, batch[:10_000])
    )
    with axoncore.Stream(model) as stream:
        timed("`Stream.feed`, one step", partial(stream.feed, long[0, 0]), 1000)
        timed("`Stream.feed`, 10,000 steps", partial(stream.feed, long[0]))
        timed("`Stream.reward`", partial(stream.reward, 1), 100)
    for count in (4, 1000):
        with axoncore.Streams(model, count) as streams:
            job = partial(streams.feed, table[:count])
            timed(f"`Streams.feed`, one step of {count:,} streams", job, 100)
    estimator = axoncore.Classifier()
    timed("`Classifier().fit`, 100,000 rows of 12", partial(estimator.fit, table, classes))
    timed("Its `predict`, the same rows", partial(estimator.predict, table))
    timed("Its `predict`, one row", partial(estimator.predict, table[:1]), 100)

    with tempfile.TemporaryDirectory() as folder:
        for each in (model, large):
            path = Path(folder, "saved.axon")
            timed(f"`save`, {each.network.parameters:,} parameters", partial(each.save, path))
            timed("`load`, the same", partial(axoncore.load, path))
        exported = Path(folder, "mlp.onnx")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            rival = MLPClassifier((64, 32), random_state=0).fit(table[:2000], classes[:2000])
        exported.write_bytes(to_onnx(rival, table[:1]).SerializeToString())
        for rows in (1000, len(table)):
            job = partial(axoncore.import_onnx, exported, table[:rows])
            timed(f"`import_onnx`, an MLP 12-64-32-3 on {rows:,} rows", job)

        frame = pd.DataFrame(table.round(4)).add_prefix("x").assign(label=classes)
        frame.to_csv(Path(folder, "100k.csv"), index=False)
        for line in (
            "--help",
            "boards",
            "train mlp --data iris -o iris.axon",
            "train polarized --data japanese-vowels -o vowels.axon",
            "train mlp --data 100k.csv --label label -o rows.axon",
            "import mlp.onnx --data 100k.csv --label label -o imported.axon",
            "predict vowels.axon japanese-vowels:test",
            "predict rows.axon 100k.csv",
            "inspect vowels.axon",
            "inspect vowels.axon japanese-vowels:test --plot precision.png",
            "inspect rows.axon 100k.csv",
            "serve vowels.axon --port 0",
        ):
            command(line, folder)
        command("predict rows.axon -", folder, frame[:9999].to_csv(index=False).encode())


def simulator() -> None:
    """What needs Verilator, once its simulator is compiled."""
    heading("Job", "CPU time")
    model = untrained("polarized", (12, 48, 9))
    long = np.random.default_rng(0).normal(size=(1, 10_000, 12))
    axoncore.predict(model, long[:, :1], on="sim")
    job = partial(axoncore.predict, model, long, on="sim")
    timed("`predict`, one sequence of 10,000 steps, sim", job)
    with Target("sim").connect() as connection:
        device, x = Device(connection, model.compiled.graph), model.quantise(Sequences.of(long))[0]
        for name, job in (
            ("streaming", partial(device.feed, x.values[:1000])),
            ("computing all the time", partial(device.replay, [x.values[0]], 20_000)),
        ):
            rates = []
            for _ in range(7):
                before, seconds = connection.pipe.cycles, timeit(job, number=1)
                rates.append((connection.pipe.cycles - before) / seconds / 1e6)
            spread = f"{np.median(rates):.2f} ({min(rates):.2f} to {max(rates):.2f})"
            row(f"Million cycles a second of wall clock, {name}", spread)
    with tempfile.TemporaryDirectory() as folder:
        for line in (
            "demo",
            "verify axoncore-demo/vowels.axon japanese-vowels:test --limit 10",
            "bench axoncore-demo/vowels.axon",
            "emulate icebreaker",
        ):
            command(line, folder)


if __name__ == "__main__":
    logging.getLogger("axoncore").setLevel(logging.ERROR)  # untrained models draw warnings
    chips, hosts = (link, sizes), (desktop, training, golden, host, simulator)
    for table in (*chips, accuracy, controllers, reflectron, *hosts):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
