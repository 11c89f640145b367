"""The command line. Each command is a few lines of the API, imported only when it runs."""

import signal
import sys
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click

import axoncore

from . import console, reports
from .model.errors import AxoncoreError, MismatchError, SettingsError, TimingError
from .model.progress import log

_PATH = click.Path(path_type=Path)
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_ENGINES = "sim, netlist, board or a serial port"
_board = click.option(
    "--board", metavar="BOARD", help="The board to simulate or to look for.  [default: icebreaker]"
)
_baud = click.option("--baud", type=int, help="Of the serial link.  [default: the board's]")
_port = click.option("--port", help="The path or USB serial number of one board among several.")
_on_engine = click.option("--on", default="sim", metavar="TARGET", help=f"{_ENGINES}.")
_streams = click.option("--streams", default=1, help="Sequences to interleave on the engine.")
_COLUMNS: dict[str, dict[str, Any]] = {
    "label": {"help": "The column of a CSV to predict."},
    "sequence": {"help": "The column that names each row's sequence."},
    "time": {"help": "The column that orders the rows, and shows gaps."},
    "group": {"help": "Hold out whole groups of this column, such as patients."},
    "window": {"type": int, "metavar": "N", "help": "Cut windows of N rows."},
    "stride": {"type": int, "metavar": "N", "help": "Rows from one window to the next; else 1."},
    "gap": {"type": float, "metavar": "TIME", "help": "The longest step within a window."},
    "decimal": {"metavar": "MARK", "help": "The decimal mark, if the file leaves it open."},
    "ignore": {"multiple": True, "help": "Leave this column out."},
    "number": {"multiple": True, "help": "Take this column as a number."},
    "category": {"multiple": True, "help": "Take this column as categories."},
}


def _columns(command: Any) -> Any:
    """The options that describe a CSV. The command gets those that were given as `columns`."""
    training = command.__name__ in ("train", "import_", "study")
    names = [name for name in _COLUMNS if training or name not in ("group", "number", "category")]

    @wraps(command)
    def collect(**given: Any) -> None:
        values = {name: given.pop(name) for name in names}
        command(columns={k: v for k, v in values.items() if v not in (None, ())}, **given)

    for name in reversed(names):
        details: dict[str, Any] = {"metavar": "COLUMN", **_COLUMNS[name]}
        click.option(f"--{name}", **details)(collect)
    return collect


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        console.show_messages()
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except AxoncoreError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(1 if isinstance(error, MismatchError | TimingError) else 2)
        except OSError as error:
            place = f"'{error.filename}': " if error.filename else ""
            click.echo(f"Error: {place}{error.strerror or error}.", err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"show_default": True})
@click.help_option("-h", "--help")
@click.version_option(package_name="axoncore")
def main() -> None:
    """Small stateful neural networks, bit-exact on cheap open FPGAs.

    DATA is a .csv, .ts or .npz file, or one of japanese-vowels, basic-motions, radar, mode, iris,
    circles, wine and breast-cancer, with :train or :test for one split. BOARD is a name that
    `axoncore boards` lists, or a .toml file that describes yours.
    """


@main.command()
@click.option("-o", "--output", type=_PATH, default="axoncore-demo", help="Folder for its files.")
@_json
def demo(output: Path, as_json: bool) -> None:
    """Train, verify and time a polarized network."""
    with console.progress() as progress:
        result = axoncore.demo(output, progress=progress)
    files = {"model": str(result.model_path), "plot": str(result.plot_path)}
    rows = reports.training_rows(result.model) | reports.verification_rows(result.verification)
    rows |= reports.benchmark_rows(result.benchmark) | {k.title(): v for k, v in files.items()}
    console.show(vars(result.verification) | vars(result.benchmark) | files, rows, as_json)
    sys.exit(int(result.verification.mismatches > 0))


@main.command()
@click.argument("net")
@click.option("--data", required=True, metavar="DATA", help="What to train on.")
@click.option("--test", metavar="DATA", help="What to score on; else a held-out part of the data.")
@click.option("--hidden", metavar="N,N", help="Neurons in each hidden layer.")
@click.option("--seed", type=int, help="Seed of the weights, the batches and the held-out part.")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change any setting.")
@click.option("-o", "--output", type=_PATH, required=True, help="The model file to write.")
@_columns
@_json
def train(
    net: str,
    data: str,
    test: str | None,
    changes: tuple[str, ...],
    output: Path,
    as_json: bool,
    columns: dict[str, Any],
    **named: Any,
) -> None:
    """Train and compile NET: a preset, a .toml file, or a model to go on from.

    The presets are polarized, controlled, rnn, gru, lstm, mlp, n2s and s2s.
    """
    from .training import train_with

    settings = {name: value for name, value in named.items() if value is not None}
    for change in changes:
        key, equals, settings[key] = change.partition("=")
        if not equals:
            raise SettingsError(f"--set takes KEY=VALUE, not '{change}'.")
    _check_output(output, "the data", data, test)
    with console.progress() as progress:
        model = train_with(net, settings, data, test, progress, **columns)
    _save(model, output, as_json)


@main.command("import")
@click.argument("onnx_file", metavar="MODEL.onnx", type=_PATH)
@click.option("--data", required=True, metavar="DATA", help="Typical inputs; labels are optional.")
@click.option("--test", metavar="DATA", help="What to score on; else the data.")
@click.option("--task", type=click.Choice(["auto", "classification", "regression"]), default="auto")
@click.option("--classes", metavar="A,B", help="A name for each output, in their order.")
@click.option("--result", metavar="NAME", help="The graph's output to take, if it has several.")
@click.option("--weight-bits", type=click.Choice([8, 16]), help="For all layers; else as needed.")
@click.option("-o", "--output", type=_PATH, required=True, help="The model file to write.")
@_columns
@_json
def import_(
    onnx_file: Path, output: Path, as_json: bool, columns: dict[str, Any], **options: Any
) -> None:
    """Convert and compile an MLP, RNN, GRU or LSTM from an ONNX file."""
    _check_output(output, "the data", options["data"], options["test"])
    _check_output(output, "the ONNX file", onnx_file)
    with console.progress() as progress:
        model = axoncore.import_onnx(onnx_file, progress=progress, **options, **columns)
    files = (onnx_file.parent / name for name in model.training["imported"]["files"])
    _check_output(output, "a part of the ONNX file", *files)
    _save(model, output, as_json)


def _check_output(output: Path, what: str, *sources: str | Path | None) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise SettingsError(f"Cannot write '{output}'; name a file in a folder that exists.")
    if output.resolve() in (Path(source).resolve() for source in sources if source):
        raise SettingsError(f"'{output}' is {what}; write the model somewhere else.")


def _save(model: axoncore.Model, output: Path, as_json: bool) -> None:
    """Write a new model, and report its scores and the boards that it does not fit."""
    from .inspection import fit_on_boards

    model.save(output)
    for board, fit in fit_on_boards(model).items():
        if not fit.fits:
            log.warning("It will not run on the %s. %s", board, fit.reason)
    summary = {"model": str(output), "parameters": model.network.parameters}
    summary |= {"weight_bits": model.calibration.weight_bits, **model.training}
    console.show(summary, reports.training_rows(model) | {"Model": str(output)}, as_json)
    if not as_json:
        reports.show_classes(model.training)


@main.command()
@click.argument("model_file", metavar="MODEL", type=_PATH)
@click.argument("data")
@click.option("--on", default="golden", metavar="TARGET", help=f"float, golden, {_ENGINES}.")
@click.option("--raw", is_flag=True, help="Add the outputs, in real units.")
@_board
@_streams
@_columns
def predict(
    model_file: Path, data: str, raw: bool, streams: int, columns: dict[str, Any], **target: Any
) -> None:
    """Print a class or a value for each sample, sequence or window, as CSV.

    With - for DATA, each line of stdin is answered at once.
    """
    model, writer = axoncore.load(model_file), console.PredictionWriter(raw)
    if data != "-":
        with console.progress() as progress:
            options = target | columns
            result = axoncore.predict(model, data, streams=streams, progress=progress, **options)
        writer.write(result)
        reports.warn_of_saturation(result.clipped_inputs, result.saturations)
        return

    if streams != 1:
        raise SettingsError("stdin is a single stream; leave out --streams.")
    from .live import answer

    clipped = saturations = 0
    lines = click.open_file("-", encoding="utf-8-sig", errors="replace")
    with axoncore.Stream(model, **target) as stream:
        try:
            for result in answer(stream, lines, **columns):
                writer.write(result)
                clipped += result.clipped_inputs
                saturations += result.saturations
        finally:
            reports.warn_of_saturation(clipped, saturations)


@main.command()
@click.argument("model_file", metavar="[MODEL]", type=_PATH, required=False)
@click.argument("data", required=False)
@_on_engine
@click.option("--limit", type=int, metavar="N", help="Only the first N samples.")
@click.option("--deep", is_flag=True, help="Compare activations, c, v and p after each step too.")
@click.option("--waveform", type=_PATH, help="Write the first differing step to this .vcd file.")
@click.option("--random", "networks", type=int, metavar="N", help="Use N random networks.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the first random network.")
@_board
@_streams
@_columns
@_json
def verify(
    model_file: Path | None,
    data: str | None,
    networks: int | None,
    seed: int,
    limit: int | None,
    streams: int,
    as_json: bool,
    columns: dict[str, Any],
    **options: Any,
) -> None:
    """Compare an engine with the golden model; exit 1 if they differ."""
    with console.progress() as progress:
        if networks is not None and not (model_file or columns) and limit is None and streams == 1:
            result = axoncore.verify_random(networks, seed=seed, progress=progress, **options)
        elif networks is None and model_file and data and not seed:
            options |= {"limit": limit, "streams": streams, **columns}
            result = axoncore.verify(axoncore.load(model_file), data, progress=progress, **options)
        else:
            raise SettingsError(
                "Give MODEL and DATA, which may have --limit and --streams, "
                "or else --random N, which may have --seed."
            )
    console.show(result, reports.verification_rows(result), as_json)
    if not as_json:
        reports.show_classes(vars(result))
    sys.exit(int(result.mismatches > 0))


@main.command()
@click.argument("model_file", metavar="[MODEL]", type=_PATH, required=False)
@click.argument("data", required=False)
@_on_engine
@click.option("--streams", type=int, help="Sequences to interleave; else the fastest number.")
@click.option("--suite", is_flag=True, help="Time the standard shapes beside the baseline.")
@click.option("--plot", type=_PATH, help="Draw the result into this .png, .svg or .pdf file.")
@_board
@_baud
@_columns
@_json
def bench(
    model_file: Path | None,
    data: str | None,
    streams: int | None,
    suite: bool,
    plot: Path | None,
    as_json: bool,
    columns: dict[str, Any],
    **target: Any,
) -> None:
    """Measure speed on the chip and through the link."""
    if suite == bool(model_file) or (suite and streams is not None):
        raise SettingsError("Give MODEL, which may have DATA and --streams, or else --suite.")
    if plot:
        from .plots import check_plot_path

        check_plot_path(plot)
    result: Any
    with console.progress() as progress:
        if model_file:
            model = axoncore.load(model_file)
            options = target | columns
            result = axoncore.bench(model, data, streams=streams, progress=progress, **options)
        else:
            result = axoncore.bench_suite(progress=progress, **target)
    if suite and not as_json:
        reports.show_suite(result)
    else:
        console.show(result, {} if suite else reports.benchmark_rows(result), as_json)
    if plot:
        axoncore.plot_benchmark(result, plot)


@main.command()
@click.argument("name")
@click.option("--quick", is_flag=True, help="Less data, few seeds and few epochs.")
@click.option("--seeds", type=int, help="For each network.  [default: 10, or 3 if quick]")
@click.option("--data", metavar="DATA", help="In place of the study's own data sets.")
@click.option("--workers", type=int, help="Local processes.  [default: one for each core, up to 8]")
@click.option("--cluster", metavar="ADDRESS", help="Of a Dask scheduler, to run there instead.")
@click.option("-o", "--output", type=_PATH, required=True, help="Folder for its files.")
@_columns
@_json
def study(name: str, output: Path, as_json: bool, columns: dict[str, Any], **options: Any) -> None:
    """Run the study NAME, polarization or reflectron, and write its report. It resumes."""
    with console.progress() as progress:
        result = axoncore.study(name, output, progress=progress, **options, **columns)
    if not as_json:
        print(*(f"{title}\n  {text}\n" for title, text in result.findings.items()), sep="\n")
    console.show(result, {"Report": str(result.report), "Table": str(result.table)}, as_json)


@main.command()
@click.argument("model_file", metavar="MODEL", type=_PATH)
@click.argument("data", required=False)
@click.option("--data", "named_data", metavar="DATA", help="The same as the argument DATA.")
@click.option("--plot", type=_PATH, help="Draw ranges and errors into this .png, .svg or .pdf.")
@_columns
@_json
def inspect(
    model_file: Path,
    data: str | None,
    named_data: str | None,
    plot: Path | None,
    as_json: bool,
    columns: dict[str, Any],
) -> None:
    """Show formats, the fit on each board and, on DATA, each layer's range and error."""
    if data is not None and named_data is not None:
        raise SettingsError("Give DATA once: as an argument, or with --data.")
    data = named_data if data is None else data
    if plot:
        from .plots import check_inspection_plot

        check_inspection_plot(plot, has_data=data is not None)
    model = axoncore.load(model_file)
    with console.progress() as progress:
        result = axoncore.inspect(model, data, progress=progress, **columns)
    if plot:
        axoncore.plot_inspection(result, plot)
    if as_json:
        console.show(result, {}, as_json)
    else:
        reports.show_inspection(model, result)


@main.command()
@click.argument("board")
@click.option("-o", "--output", type=_PATH, help="Folder to write to.  [default: build/BOARD]")
@_baud
@_json
def build(board: str, output: Path | None, baud: int | None, as_json: bool) -> None:
    """Build BOARD's bitstream; exit 1 if it misses timing."""
    result = axoncore.build(board, output, baud=baud)
    console.show(result, reports.build_rows(result), as_json)


@main.command()
@click.argument("board")
@_port
@_baud
@click.option("--permanent", is_flag=True, help="Write the board's flash, not the FPGA's SRAM.")
@_json
def flash(board: str, as_json: bool, **options: Any) -> None:
    """Build if need be, program BOARD and self-test it."""
    with console.progress() as progress:
        result = axoncore.flash(board, progress=progress, **options)
    console.show(result, reports.flash_rows(result), as_json)


@main.command()
@click.argument("board")
@_baud
def emulate(board: str, baud: int | None) -> None:
    """Serve the simulated BOARD on a pseudo-terminal, and print its path."""
    with suppress(KeyboardInterrupt), axoncore.Emulator(board, baud=baud) as emulator:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(emulator.port, flush=True)
        log.info("Give that path to --on in another terminal. Ctrl-C ends the simulation.")
        emulator.wait()


@main.command()
@click.argument("model_file", metavar="MODEL", type=_PATH)
@click.argument("data", required=False)
@click.option("--on", default="golden", metavar="TARGET", help=f"float, golden, {_ENGINES}.")
@click.option("--port", default=8000, help="The TCP port, on 127.0.0.1; 0 takes any that is free.")
@_board
@_columns
def serve(model_file: Path, data: str | None, columns: dict[str, Any], **options: Any) -> None:
    """Serve a live viewer and a REST API, and print their address.

    The page can play the sequences or rows of DATA.
    """
    model = axoncore.load(model_file)
    with suppress(KeyboardInterrupt), axoncore.Viewer(model, data, **options, **columns) as viewer:
        for ending in (signal.SIGINT, signal.SIGTERM):  # a script's background job ignores SIGINT
            signal.signal(ending, signal.default_int_handler)
        print(viewer.url, flush=True)
        log.info("Open that address in a browser. Ctrl-C ends the viewer.")
        viewer.wait()


@main.command()
@click.argument("board", required=False)
@_json
def boards(board: str | None, as_json: bool) -> None:
    """List the built-in boards, or BOARD, and those plugged in."""
    result = axoncore.list_boards(board)
    if as_json:
        console.show(result, {}, as_json)
    else:
        reports.show_boards(result)


@main.command()
@click.argument("board", required=False)
@_port
@_json
def doctor(board: str | None, port: str | None, as_json: bool) -> None:
    """Check the tools, the programmer and each board's gateware."""
    findings = axoncore.doctor(board, port=port)
    console.show({"findings": findings}, reports.finding_rows(findings), as_json)
