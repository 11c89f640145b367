"""A stream that several threads may drive, with its recent past and a last step to repeat."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from axoncore.boards.board import BoardLike
from axoncore.data.dataset import check_features
from axoncore.model.errors import DataError, LinkError, SettingsError
from axoncore.model.model import Model
from axoncore.model.progress import log
from axoncore.stream import State, Stream

from . import messages
from .description import answer_message, parts_of, state_message


@dataclass
class _Step:
    """All that it takes to repeat a step."""

    before: State
    x: Any
    turns: dict[int, float] = field(default_factory=dict)
    """Degrees, by layer."""
    unturned: messages.Answer | None = None


class _Warnings(logging.Handler):
    """Collects those of the thread that made it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.texts.append(record.getMessage())


class Probe:
    """Each method is carried out whole or not at all, and one at a time."""

    _state: State
    """As the target gave it after the last change."""

    def __init__(self, model: Model, on: str, board: BoardLike = None) -> None:
        self._network, self._sequential = model.network, model.sequential
        self._named = bool(model.schema and model.schema.features)
        self._polarized = [k for k, layer in enumerate(model.network.layers) if layer.polarized]
        # A Stream keeps no activations of a table's row, so a row runs as a sequence of one step.
        self._stream = Stream(replace(model, sequential=True), on=on, board=board)
        self._lock, self._closed = threading.Lock(), False
        self._trail: deque[messages.Moment] = deque(maxlen=messages.TRAIL_STEPS)
        self._last: _Step | None = None
        self._warnings: list[str] = []
        self._rewards = 0
        # So that a page which outlives a server does not take the next one's view for its own.
        self._revision = time.time_ns() // 1000
        self._directions = self._read_directions()
        self._start_trail()
        self._publish()

    def close(self) -> None:
        """A request of many steps stops at the next one."""
        self._closed = True
        with self._lock:
            self._stream.close()

    def step(self, x: Any) -> messages.Stepped:
        rows = self._rows(x)
        with self._change():
            answers = []
            for row in rows:
                self._check_open()
                if self._last and not self._sequential:
                    self._stream.reset()
                    self._start_trail()
                self._last = _Step(self._state, row)
                answers.append(self._advance(row))
            return messages.Stepped(answers=answers, state=self._message(), warnings=self._warnings)

    def reset(self) -> messages.State:
        with self._change():
            self._stream.reset()
            self._start_trail()
            return self._message()

    def set_state(self, given: messages.State) -> messages.State:
        with self._change():
            self._stream.state = self._merged(given)
            self._start_trail()
            return self._message()

    def turn(self, degrees: float | None, layer: int | None) -> messages.Turned:
        """p acts on the step after it, so the last step is run again from the state before it."""
        index = self._polarized_layer(layer)
        with self._change():
            if not self._last:
                if degrees is not None:
                    self._stream.state = _turned(self._state, {index: degrees})
                    self._start_trail()
                return messages.Turned(answer=None, unturned=None, state=self._message())
            turns = self._last.turns | {index: degrees}
            self._last = last = replace(
                self._last, turns={k: angle for k, angle in turns.items() if angle is not None}
            )
            last.unturned = last.unturned or self._repeat(last, {})
            answer = self._repeat(last, last.turns)
            return messages.Turned(answer=answer, unturned=last.unturned, state=self._message())

    def reward(self, reward: float, eta_d: float, layer: int | None) -> messages.Directions:
        with self._change():
            self._stream.reward(reward, eta_d=eta_d, layer=layer)
            self._directions = self._read_directions()
            self._rewards += 1
            if self._last:
                self._last.unturned = None  # it came from other directions
            return messages.Directions(directions=self._directions)

    def learned_model(self) -> Model:
        with self._lock:
            self._check_open()
            return replace(self._stream.learned_model(), sequential=self._sequential)

    @contextmanager
    def _change(self) -> Iterator[None]:
        with self._lock, np.errstate(all="ignore"):
            self._check_open()
            saved = self._state, self._last, self._trail.copy()
            log.addHandler(warnings := _Warnings())
            self._warnings = warnings.texts
            try:
                yield
            except DataError, SettingsError:
                moved = self._state is not saved[0]
                self._state, self._last, self._trail = saved
                if moved:
                    self._stream.state = self._state
                raise
            finally:
                log.removeHandler(warnings)
            self._publish()

    def _check_open(self) -> None:
        if self._closed:
            raise LinkError("The viewer is shutting down.")

    def _rows(self, x: Any) -> list[Any]:
        if isinstance(x, dict):
            if not (x and self._named):
                cause = "names no column" if self._named else "has names, and the model knows none"
                raise DataError(f"x {cause}; give a list of {self._network.inputs} numbers.")
            return [x]
        if not (x and isinstance(x[0], list)):
            check_features(len(x), self._network.inputs, "x")
            return [x]
        for index, row in enumerate(x):
            check_features(len(row), self._network.inputs, f"x[{index}]")
        return x

    def _polarized_layer(self, layer: int | None) -> int:
        if not self._polarized:
            raise SettingsError("The model has no polarized layer, so it has no p to turn.")
        if layer is not None and layer not in self._polarized:
            choices = " or ".join(map(str, self._polarized))
            raise SettingsError(f"There is no polarized layer {layer}; choose {choices}.")
        return self._polarized[0] if layer is None else layer

    def _merged(self, given: messages.State) -> State:
        state = replace(self._state, **given.model_dump(exclude={"layers"}, exclude_none=True))
        if given.layers is None:
            return state
        if len(given.layers) != len(state.layers):
            raise DataError(
                f"The state has {len(given.layers)} layers and the model {len(state.layers)}; "
                "give {} for one that stays as it is."
            )
        layers = []
        for index, layer in enumerate(self._network.layers):
            parts = given.layers[index].model_dump(exclude_none=True)
            if odd := [name for name in parts if name not in parts_of(layer)]:
                raise DataError(
                    f"Layer {index} has no {odd[0]}; it has {', '.join(parts_of(layer))}."
                )
            layers.append(state.layers[index]._replace(**parts))
        return replace(state, layers=tuple(layers))

    def _repeat(self, step: _Step, turns: dict[int, float]) -> messages.Answer:
        self._stream.state = self._state = _turned(step.before, turns)
        self._trail.pop()
        return self._advance(step.x, turns)

    def _advance(self, x: Any, turns: dict[int, float] | None = None) -> messages.Answer:
        result = self._stream.feed(x)
        before, self._state = self._state, self._stream.state
        _check_finite(result.outputs, self._state.total, *(s.a for s in self._state.layers))
        self._record(before, answer := answer_message(result), turns or {})
        return answer

    def _start_trail(self) -> None:
        self._state, self._last = self._stream.state, None
        _check_finite(self._state.total, *(layer.p for layer in self._state.layers))
        self._trail.clear()
        self._record(self._state, None, {})

    def _record(
        self, before: State, answer: messages.Answer | None, turns: dict[int, float]
    ) -> None:
        after = self._state.layers
        layers = {
            k: messages.Polarization(
                entered=before.layers[k].p.tolist(),
                turned=k in turns,
                **{name: getattr(after[k], name).tolist() for name in ("intrinsic", "q", "p")},
            )
            for k in self._polarized
        }
        self._trail.append(messages.Moment(step=self._state.steps, answer=answer, layers=layers))

    def _read_directions(self) -> dict[int, list[list[float]]]:
        return {k: vectors.tolist() for k, vectors in self._stream.directions.items()}

    def _message(self) -> messages.State:
        return state_message(self._network, self._state)

    def _publish(self) -> None:
        """Readers take `view` whole, so they need no lock and never wait for the target."""
        self._revision += 1
        self.view = messages.View(
            revision=self._revision,
            trail=list(self._trail),
            state=self._message(),
            directions=self._directions,
            unturned=self._last.unturned if self._last and self._last.turns else None,
            rewards=self._rewards,
            warnings=self._warnings,
        )


def _check_finite(*arrays: Any) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise DataError("The numbers overflow a float; give smaller ones, or reset the state.")


def _turned(state: State, turns: dict[int, float]) -> State:
    layers = list(state.layers)
    for index, degrees in turns.items():
        angle = math.radians(degrees % 360)
        p = np.array([math.cos(angle), math.sin(angle)])
        layers[index] = layers[index]._replace(p=p, intrinsic=p)
    return replace(state, layers=tuple(layers))
