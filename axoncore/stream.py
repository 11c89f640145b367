"""Run a model on streams that arrive in pieces."""

import math
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from numbers import Integral
from numbers import Real as Number
from typing import Any, Self

import numpy as np

from .boards.board import BoardLike
from .data.dataset import as_numbers, check_features, from_arrays
from .data.features import encode
from .data.matching import is_by_name
from .data.table import named_table
from .model import formats as f
from .model.betas import with_beta
from .model.builder import Real
from .model.compiler import pull_for
from .model.errors import DataError, SettingsError
from .model.formats import Floats, Ints
from .model.graph import Registers
from .model.model import Model
from .model.network import Layer, LayerState, Network, initial_state
from .model.progress import log
from .model.reference import Reference, with_directions
from .model.sequences import Sequences
from .prediction import Prediction
from .scores import Scores
from .targets import SOFTWARE, open_runner

_MOST_STEPS = 2**53  # that a float counts exactly


@dataclass(frozen=True, eq=False)
class State:
    """All that a stream remembers, in real units, so that it can move between targets."""

    layers: tuple[LayerState, ...]
    steps: int
    total: Floats
    """The sum of the outputs so far, if the readout takes the mean."""


class _Live:
    """A model on a target, and what the host keeps for each of its streams."""

    def __init__(self, model: Model, count: int, on: str, board: BoardLike) -> None:
        self.model = model
        self._resources = ExitStack()
        # Only an engine has a limit, and needs to know the count beforehand.
        streams = 1 if str(on).lower() in SOFTWARE else count
        self._runner = self._resources.enter_context(open_runner(model, on, board, streams))
        is_float = isinstance(self._runner, Reference)
        self._output_step = 1.0 if is_float else model.compiled.output_step
        self._saturations = 0
        self._steps = np.zeros(count, np.int64)
        self._totals = np.zeros((count, len(model.labels)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def _numbers(self, x: Any) -> Floats:
        schema = self.model.schema
        if schema and (table := named_table(x)) and is_by_name(table, schema):
            x = encode(table.matched(schema), schema.features)
        return as_numbers(x, "The piece")

    def _advance(self, pieces: Floats) -> list[Prediction]:
        """By `pieces`, which are streams by steps by features. Bad ones change nothing."""
        model, (count, length, features) = self.model, pieces.shape
        check_features(features, model.network.inputs, "The piece")
        if not length:
            return [Prediction.of(model, np.zeros((0, len(model.labels))), 0, 0)] * count
        if not np.isfinite(pieces).all():
            for stream, piece in enumerate(pieces):
                from_arrays(piece, name="The piece" + f" of stream {stream}" * (count > 1))

        inputs, clipped = self._inputs(pieces)
        sums = self._run(inputs)
        if model.sequential and model.network.readout == "mean":
            totals = np.concatenate([self._totals[:, None], sums], axis=1).cumsum(axis=1)[:, 1:]
            sums = totals / (self._steps[:, None] + 1 + np.arange(length))[..., None]
            self._totals = totals[:, -1].copy()
        window = model.schema and model.schema.window
        if window and ((self._steps <= window) & (window < self._steps + length)).any():
            log.warning(
                "The model learnt from windows of %d steps; reset it after as many.", window
            )
        self._steps += length
        before, self._saturations = self._saturations, self._runner.saturations
        whole = Prediction.of(model, sums.reshape(count * length, -1) * self._output_step, 0, 0)
        labels, outputs = whole.labels.reshape(count, -1), whole.outputs.reshape(sums.shape)
        return [
            Prediction(labels[k], outputs[k], clipped[k], self._saturations - before)
            for k in range(count)
        ]

    def _inputs(self, pieces: Floats) -> tuple[Any, list[int]]:
        """As the runner takes them, and for each stream how many were clipped."""
        standardised = self.model.scaling.apply(pieces)
        if isinstance(self._runner, Reference):
            return standardised, [0] * len(pieces)
        integers, clipped = self.model.compiled.quantise(standardised.swapaxes(0, 1))
        return integers.swapaxes(0, 1), clipped.sum(axis=1).tolist()

    def _run(self, inputs: Any) -> Any:
        """The outputs, by stream and step."""
        raise NotImplementedError


class Streams(_Live):
    """`count` independent streams of a model, which advance together.

    On an engine they share each fetch of a weight. Use it in a `with` block, or call `close`.
    """

    def __init__(self, model: Model, count: int, *, on: str = "golden", board: BoardLike = None):
        if not _is_whole(count) or count < 1:
            raise SettingsError(f"count must be a whole number, 1 or more, not {count!r}.")
        self.count = int(count)
        super().__init__(model, self.count, on, board)

    def feed(self, x: Any) -> list[Prediction]:
        """Advance every stream, and answer for each as a `Stream` would.

        `x` is streams by features for one step, such as a DataFrame with a row for each stream, or
        streams by steps by features, or a list with what `Stream.feed` takes for each. An engine
        has one count of `saturations`, so on every target each answer has that of all the streams.
        """
        if type(x) in (list, tuple):  # each piece may name its columns, in an order of its own
            x = [self._numbers(piece) for piece in x]
            x = [piece[None] if piece.ndim == 1 else piece for piece in x]
            if len({piece.shape for piece in x}) > 1:
                raise DataError("The streams' pieces differ in shape; give each as many steps.")
        pieces = self._numbers(x)
        if pieces.ndim not in (2, 3) or len(pieces) != self.count:
            raise DataError(
                f"The piece has shape {pieces.shape}; it must be {self.count} streams by features, "
                f"or {self.count} streams by steps by features."
            )
        return self._advance(pieces if pieces.ndim == 3 else pieces[:, None])

    def reset(self, stream: int | None = None) -> None:
        """Start one stream afresh, counting from 0, or all of them."""
        if stream is not None and not (_is_whole(stream) and 0 <= stream < self.count):
            raise SettingsError(f"stream must be from 0 to {self.count - 1}, not {stream!r}.")
        for each in range(self.count) if stream is None else [int(stream)]:
            self._runner.reset_stream(each)
            self._steps[each] = self._totals[each] = 0

    def _run(self, inputs: Any) -> Any:
        if self.model.sequential:
            return self._runner.feed_streams(inputs)
        table = Sequences.table(inputs.reshape(-1, inputs.shape[-1]))
        return self._runner.run(table, every_step=False).reshape(*inputs.shape[:2], -1)


class Stream(_Live):
    """A model with its state. Use it in a `with` block, or call `close`."""

    def __init__(self, model: Model, *, on: str = "golden", board: BoardLike = None):
        super().__init__(model, 1, on, board)
        self._overdriven: set[int] = set()  # layers whose activations were set beyond tanh's
        self._rewarded = False

    def feed(self, x: Any) -> Prediction:
        """Advance by one step, or by steps by features, and answer after each.

        A model that was trained on a table answers each row by itself, as it did there. A
        DataFrame's columns are matched by name, if the model knows their names, and so are the
        entries of one row that is a Series, a dict or a named tuple.
        """
        steps = np.atleast_2d(self._numbers(x))
        if steps.ndim != 2:
            raise DataError(f"The piece has shape {steps.shape}; it must be steps by features.")
        return self._advance(steps[None])[0]

    def _run(self, inputs: Any) -> Any:
        sums = (self._runner.feed if self.model.sequential else self._each_row)(inputs[0])
        self._overdriven.clear()
        return sums[None]

    def _each_row(self, rows: Any) -> Any:
        """The last row runs on the kept stream, so the state is what it left, on every target."""
        runner, steps = self._runner, self._steps[0]
        most = [runner.run(Sequences.table(rows[:-1]), every_step=False)] if len(rows) > 1 else []
        if self.model.compiled.graph.stateful:
            self.reset()
            self._steps[0] = steps
        return np.concatenate([*most, runner.feed(rows[-1:])])

    def set_beta(
        self, value: float, *, layer: int = 0, stage: int = 0, unit: int, split: str = "output"
    ) -> None:
        """Change the beta of a Reflectron unit's `output` or `sum`, from the next step on.

        `model` becomes a copy that has the new beta, and the one given stays as it was.
        """
        network = with_beta(self.model.network, value, layer, stage, unit, split)
        self.model = _changed(self.model, network, "a new beta")
        if isinstance(self._runner, Reference):
            self._runner.change_betas(network)
        else:
            self._runner.change_betas(self.model.compiled.graph)

    def reward(self, reward: float, *, eta_d: float = 0.05, layer: int | None = None) -> None:
        """Turn directions by the local rule, from the state as it is, on the target itself.

        `layer` counts from 0; without it, every polarized layer learns. `reset` keeps what was
        learned, and `model` stays as it was.
        """
        polarized = [k for k, each in enumerate(self.model.network.layers) if each.polarized]
        if not polarized:
            raise SettingsError(
                "The model has no polarized layer, so it has no directions to turn."
            )
        if layer is not None and not (isinstance(layer, Integral) and layer in polarized):
            choices = ", ".join(map(str, polarized))
            raise SettingsError(f"layer must be a polarized one ({choices}), not {layer!r}.")
        numbers = all(isinstance(value, Number | np.bool_) for value in (reward, eta_d))
        if not (numbers and eta_d >= 0 and abs(rate := float(eta_d * reward)) <= f.RATE_MAX):
            raise SettingsError(
                f"eta_d must be 0 or more, and times the reward within +-{f.RATE_MAX}; they are "
                f"{eta_d!r} and {reward!r}."
            )
        chosen = polarized if layer is None else [layer]
        if self._overdriven.intersection(chosen):
            raise DataError("A reward needs activations within +-1, and the state set has others.")
        self._rewarded = True
        for index in chosen:
            if isinstance(self._runner, Reference):
                self._runner.learn(index, rate)
            else:
                self._runner.learn(self.model.compiled.layer_ends[index], pull_for(rate))

    @property
    def directions(self) -> dict[int, Floats]:
        """By polarized layer, the unit vectors that the target has now."""
        if isinstance(self._runner, Reference):
            return self._runner.read_directions()
        ends, found = self.model.compiled.layer_ends, self._runner.read_directions()
        return {ends.index(k): f.to_vectors(fine + 0.5, f.FINE_BITS) for k, fine in found.items()}

    def learned_model(self) -> Model:
        """A copy with the target's `directions`, which compile to the same integers."""
        network = with_directions(self.model.network, self.directions)
        return _changed(self.model, network, "rewards") if self._rewarded else replace(self.model)

    def reset(self) -> None:
        layers = tuple(initial_state(np, layer) for layer in self.model.network.layers)
        self.state = State(layers, 0, 0 * self._totals[0])

    @property
    def state(self) -> State:
        """A copy. Setting a state that was read from an integer target restores it exactly."""
        runner, model = self._runner, self.model
        if isinstance(runner, Reference):
            layers = runner.read_state()
        else:
            registers = runner.read_state()
            ends = [registers[end] for end in model.compiled.layer_ends]
            parts = (model.network.layers, model.compiled.layer_steps, ends)
            layers = [_real_state(*part) for part in zip(*parts, strict=True)]
            for index, (op, step) in model.compiled.cells.items():
                layers[index] = layers[index]._replace(cell=registers[op].a * step)
        for index, layer in enumerate(model.network.layers):
            if layer.steering:
                layers[index] = layers[index]._replace(q=layers[layer.steering.layer].a.copy())
        return State(tuple(layers), int(self._steps[0]), self._totals[0] * self._output_step)

    @state.setter
    def state(self, state: State) -> None:
        runner, network = self._runner, self.model.network
        if len(state.layers) != len(network.layers):
            raise DataError(
                f"The state has {len(state.layers)} layers and the model {len(network.layers)}."
            )
        layers = [_checked(*pair) for pair in zip(network.layers, state.layers, strict=True)]
        total = _vector(state.total, len(self.model.labels), "total") / self._output_step
        if not (isinstance(state.steps, Integral) and 0 <= state.steps <= _MOST_STEPS):
            raise DataError(f"The state's steps cannot be {state.steps!r}.")
        if isinstance(runner, Reference):
            runner.write_state(layers)
        else:
            compiled = self.model.compiled
            registers = [Registers.initial(op.neurons) for op in compiled.graph.hidden]
            parts = (compiled.layer_ends, network.layers, compiled.layer_steps, layers)
            for end, layer, step, real in zip(*parts, strict=True):
                registers[end] = _registers(layer, step, real)
            for index, (op, step) in compiled.cells.items():
                registers[op].a = _integers(layers[index].cell, step, "cell")
            runner.write_state(registers)
            total = np.round(total)
        self._steps[0], self._totals[0] = state.steps, total
        self._overdriven = {k for k, each in enumerate(layers) if np.abs(each.a).max() > 1}


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _changed(model: Model, network: Network, cause: str) -> Model:
    """The scores were those of another network, so they are dropped."""
    record = model.training | asdict(Scores()) | {"changed_by": cause}
    return replace(model, network=network, training=record)


def _real_state(layer: Layer, step: Real, registers: Registers) -> LayerState:
    """The engine keeps p as an angle, and v divided by eta."""
    unit = 2.0**-f.VECTOR_FRACTION
    v = registers.v * unit * (layer.eta if layer.mu else 0)
    p = f.to_vectors(registers.heading, f.HEADING_BITS)
    own = registers.intrinsic if layer.steering and layer.steering.k else registers.heading
    intrinsic = f.to_vectors(own, f.HEADING_BITS)
    return LayerState(registers.a * step, p, v, registers.c * unit, np.zeros(0), intrinsic, 0 * p)


def _integers(values: Floats, step: Real, name: str) -> Ints:
    if (beyond := np.abs(values / step) >= f.VALUE_MAX + 0.5).any():
        limit = f.VALUE_MAX * np.broadcast_to(step, values.shape)[beyond.argmax()]
        raise DataError(f"The state's {name} must lie within +-{limit:.4g}.")
    return f.to_fixed(values / step)


def _registers(layer: Layer, step: Real, state: LayerState) -> Registers:
    a = _integers(state.a, step, "a")
    if layer.polarized:  # tanh stops a step short of 1, and learning relies on that
        a = np.where(np.abs(state.a) <= 1, np.clip(a, 1 - 1 / step, 1 / step - 1).astype(int), a)
    angles = f.to_angles(np.stack([state.p, state.intrinsic]), f.HEADING_BITS)
    heading, intrinsic = map(np.asarray, f.to_fixed(angles) % 2**f.HEADING_BITS)
    v, c = (f.to_fixed(vector, f.VECTOR_FRACTION) for vector in (state.v / layer.eta, state.c))
    return Registers(a, v, c, heading, intrinsic)


def _checked(layer: Layer, state: LayerState) -> LayerState:
    a = _vector(state.a, layer.neurons, "a")
    if not layer.polarized:
        return initial_state(np, layer)._replace(a=a, cell=_vector(state.cell, layer.cells, "cell"))
    p, v, c = _direction(state.p, "p"), _vector(state.v, 2, "v"), _vector(state.c, 2, "c")
    # Rounding can carry either a little past its exact bound.
    fastest = layer.eta / (1 - layer.mu) if layer.mu else 0
    for name, vector, longest in (("v", v, fastest), ("c", c, 1)):
        if math.hypot(*vector) > 1.02 * longest:
            raise DataError(f"The state's {name} cannot be longer than {longest:.4g}.")
    has_own = layer.steering and layer.steering.k and state.intrinsic is not None
    intrinsic = _direction(state.intrinsic, "intrinsic") if has_own else p
    return LayerState(a, p, v, c, np.zeros(0), intrinsic, 0 * p)


def _direction(values: Any, name: str) -> Floats:
    vector = _vector(values, 2, name)
    if not (length := math.hypot(*vector)):
        raise DataError(f"The state's {name} is zero, so it has no direction.")
    return vector if math.isclose(length, 1, rel_tol=1e-14) else vector / length


def _vector(values: Any, size: int, name: str) -> Floats:
    vector = as_numbers(values, f"The state's {name}")
    if vector.shape != (size,) or not np.isfinite(vector).all():
        raise DataError(f"The state's {name} must be {size} finite numbers, with no NaN.")
    return vector.copy()
