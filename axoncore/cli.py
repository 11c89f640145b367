"""The command line. Each command is a few lines of the API, imported only when it runs."""

import sys
from pathlib import Path
from typing import Any

import click

import axoncore

from . import console
from .model.errors import AxoncoreError, MismatchError, SettingsError, TimingError
from .model.progress import log

_PATH = click.Path(path_type=Path)
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_board = click.option("--board", default="icebreaker", help="The board to simulate.")
_on_engine = click.option("--on", default="sim", metavar="TARGET", help="The engine to run on.")
_streams = click.option("--streams", default=1, help="Sequences to interleave on the engine.")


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

    DATA is a .ts or .npz file, or one of japanese-vowels, basic-motions, radar, mode, iris,
    circles, wine and breast-cancer, with :train or :test for one split.
    """


@main.command()
@click.option("-o", "--output", type=_PATH, default="axoncore-demo", help="Folder for its files.")
@_json
def demo(output: Path, as_json: bool) -> None:
    """Train, verify and time a polarized network."""
    with console.progress() as progress:
        result = axoncore.demo(output, progress=progress)
    files = {"model": str(result.model_path), "plot": str(result.plot_path)}
    rows = console.training_rows(result.model) | console.verification_rows(result.verification)
    rows |= console.benchmark_rows(result.benchmark) | {k.title(): v for k, v in files.items()}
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
@_json
def train(
    net: str,
    data: str,
    test: str | None,
    changes: tuple[str, ...],
    output: Path,
    as_json: bool,
    **named: Any,
) -> None:
    """Train and compile NET: polarized, rnn or mlp."""
    from .inspection import fit_on_boards
    from .model.settings import make_settings
    from .training import train_with

    settings = {name: value for name, value in named.items() if value is not None}
    for change in changes:
        key, equals, settings[key] = change.partition("=")
        if not equals:
            raise SettingsError(f"--set takes KEY=VALUE, not '{change}'.")
    if output.is_dir() or not output.parent.is_dir():
        raise SettingsError(f"Cannot write '{output}'; name a file in a folder that exists.")
    if output.resolve() in (Path(source).resolve() for source in (data, test) if source):
        raise SettingsError(f"'{output}' is the data; write the model somewhere else.")

    with console.progress() as progress:
        model = train_with(make_settings(net, settings), data, test, progress)
    model.save(output)
    for board, fit in fit_on_boards(model).items():
        if not fit.fits:
            log.warning("It will not run on the %s. %s", board, fit.reason)
    summary = {"model": str(output), "parameters": model.network.parameters}
    summary |= {"weight_bits": model.calibration.weight_bits, **model.training}
    console.show(summary, console.training_rows(model) | {"Model": str(output)}, as_json)


@main.command()
@click.argument("model_file", metavar="MODEL", type=_PATH)
@click.argument("data")
@click.option("--on", default="golden", metavar="TARGET", help="float, golden or sim.")
@click.option("--raw", is_flag=True, help="Add the outputs, in real units.")
@_board
@_streams
def predict(model_file: Path, data: str, raw: bool, streams: int, **target: Any) -> None:
    """Print a class for each sample or sequence, as CSV.

    With - for DATA, each line of stdin is one step of a single stream, and is answered at once.
    """
    model = axoncore.load(model_file)
    if data != "-":
        with console.progress() as progress:
            result = axoncore.predict(model, data, streams=streams, progress=progress, **target)
        console.PredictionWriter(model, raw).write(result)
        console.warn_of_saturation(result.clipped_inputs, result.saturations)
        return

    if streams != 1:
        raise SettingsError("stdin is a single stream; leave out --streams.")
    from .data.lines import read_steps

    clipped = saturations = 0
    lines = click.open_file("-", encoding="utf-8-sig", errors="replace")
    with axoncore.Stream(model, **target) as stream:
        writer = console.PredictionWriter(model, raw)
        try:
            for step in read_steps(lines, model.network.inputs):
                writer.write(result := stream.feed(step))
                clipped += result.clipped_inputs
                saturations += result.saturations
        finally:
            console.warn_of_saturation(clipped, saturations)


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
@_json
def verify(
    model_file: Path | None,
    data: str | None,
    networks: int | None,
    seed: int,
    limit: int | None,
    streams: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare the RTL with the golden model; exit 1 if they differ."""
    with console.progress() as progress:
        if networks is not None and model_file is None and limit is None and streams == 1:
            result = axoncore.verify_random(networks, seed=seed, progress=progress, **options)
        elif networks is None and model_file and data and not seed:
            options |= {"limit": limit, "streams": streams}
            result = axoncore.verify(axoncore.load(model_file), data, progress=progress, **options)
        else:
            raise SettingsError(
                "Give MODEL and DATA, which may have --limit and --streams, "
                "or else --random N, which may have --seed."
            )
    console.show(result, console.verification_rows(result), as_json)
    sys.exit(int(result.mismatches > 0))


@main.command()
@click.argument("model_file", metavar="MODEL", type=_PATH)
@click.argument("data", required=False)
@_on_engine
@click.option("--streams", type=int, help="Sequences to interleave; else the fastest number.")
@_board
@_json
def bench(model_file: Path, data: str | None, as_json: bool, **options: Any) -> None:
    """Measure speed by the engine's own cycle counter."""
    with console.progress() as progress:
        result = axoncore.bench(axoncore.load(model_file), data, progress=progress, **options)
    console.show(result, console.benchmark_rows(result), as_json)


@main.command()
@click.argument("model_file", metavar="MODEL", type=_PATH)
@click.argument("data", required=False)
@_json
def inspect(model_file: Path, data: str | None, as_json: bool) -> None:
    """Show formats, ranges, saturation and the fit on each board."""
    model = axoncore.load(model_file)
    result = axoncore.inspect(model, data)
    if as_json:
        console.show(result, {}, as_json)
    else:
        console.show_inspection(model, result)


@main.command()
@click.argument("board")
@click.option("-o", "--output", type=_PATH, help="Folder to write to.  [default: build/BOARD]")
@_json
def build(board: str, output: Path | None, as_json: bool) -> None:
    """Build BOARD's bitstream; exit 1 if it misses timing."""
    result = axoncore.build(board, output)
    console.show(result, console.build_rows(result), as_json)
