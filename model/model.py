"""A trained model: the float network, its input scaling and labels, and its integer form."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .calibration import calibrate
from .compiler import Calibration, Compiled, lower
from .formats import Floats, Ints
from .network import Network
from .progress import Progress, silent
from .schema import Schema
from .sequences import Sequences

_CACHED_VALUES = 1 << 15  # quantising in parts of this size keeps the temporaries in the cache


@dataclass(frozen=True)
class Scaling:
    """Turns raw values into standard scores."""

    mean: Floats
    deviation: Floats

    @classmethod
    def fit(cls, values: Floats) -> Scaling:
        """A feature that never varies is only centred."""
        constant = values.max(axis=0) == values.min(axis=0)
        size = np.where(constant, 1, np.abs(values).max(axis=0))  # keeps the squares in range
        scaled = values / size
        mean = np.where(constant, values[0], scaled.mean(axis=0) * size)
        return cls(mean, np.where(constant, 1, scaled.std(axis=0) * size))

    def apply(self, values: Floats) -> Floats:
        return (values - self.mean) / self.deviation

    def __call__(self, inputs: Sequences) -> Sequences:
        return inputs.holding(self.apply(inputs.values))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model:
    network: Network
    scaling: Scaling
    calibration: Calibration
    labels: tuple[str, ...] | tuple[int, ...]
    """The class of each output, or for regression the name of the target."""
    sequential: bool
    """Whether it takes sequences, and not the rows of a table."""
    target: Scaling | None = None
    """For regression: the network's output is the target's standard score."""
    schema: Schema | None = None
    """The columns that it reads, if they have names."""
    training: dict[str, Any] = field(default_factory=dict)
    """The settings and scores of its training, for the record."""
    compiled: Compiled = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "compiled", lower(self.network, self.calibration))

    def __repr__(self) -> str:
        return f"<Model {self.network.shape}, {self.network.parameters} parameters>"

    @property
    def task(self) -> str:
        return "regression" if self.target else "classification"

    @classmethod
    def compile(
        cls,
        network: Network,
        scaling: Scaling,
        inputs: Sequences,
        *,
        weight_bits: int | None = None,
        progress: Progress = silent,
        **details: Any,
    ) -> Model:
        """Calibrate a float network on raw `inputs`. `details` are the remaining fields."""
        regression = details.get("target") is not None
        calibration = calibrate(
            network, scaling(inputs), weight_bits, progress, regression=regression
        )
        return cls(network=network, scaling=scaling, calibration=calibration, **details)

    def quantise(self, inputs: Sequences) -> tuple[Sequences, Ints]:
        """Raw inputs as integers, and how many values of each feature were clipped."""
        values, clipped = (
            np.empty(inputs.values.shape, np.int16),
            np.zeros(inputs.features, np.int64),
        )
        rows = max(1, _CACHED_VALUES // inputs.features)
        for start in range(0, len(values), rows):
            part = slice(start, start + rows)
            values[part], count = self.compiled.quantise(self.scaling.apply(inputs.values[part]))
            clipped += count
        return inputs.holding(values), clipped

    def save(self, path: str | Path) -> None:
        """Write the model file. An interrupted write leaves any earlier file as it was."""
        from .model_file import save

        save(self, Path(path))
