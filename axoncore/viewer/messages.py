"""What the API takes and gives. The OpenAPI description is made from these."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

MOST_STEPS = 1000
"""In one request."""
TRAIL_STEPS = 200

Number = Annotated[float, Field(allow_inf_nan=False)]
Vector = Annotated[list[Number], Field(fail_fast=True)]
Label = str | int | float


class _Message(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", use_attribute_docstrings=True)


def _form(x: Any) -> str:
    if isinstance(x, dict):
        return "<named>"
    return "<rows>" if isinstance(x, list) and x and isinstance(x[0], list) else "<row>"


class Step(_Message):
    x: Annotated[
        Annotated[Vector, Tag("<row>")]
        | Annotated[list[Vector], Field(max_length=MOST_STEPS, fail_fast=True), Tag("<rows>")]
        | Annotated[dict[str, Any], Tag("<named>")],
        Discriminator(_form),
    ]
    """Raw inputs: one step, a list of steps, or one step by the names of the model's columns."""


class Reset(_Message):
    """An empty object."""


class Turn(_Message):
    degrees: Number | None
    """Anticlockwise from (1, 0). null takes back this layer's turn of the last step."""
    layer: int | None = None
    """Its index, from 0. By default the first polarized layer."""


class Reward(_Message):
    reward: Number
    eta_d: Number = 0.05
    """The rate of learning."""
    layer: int | None = None
    """Its index, from 0. By default every polarized layer."""


class LayerState(_Message):
    """A layer has only the entries that apply to it."""

    a: Vector | None = None
    """The activations."""
    cell: Vector | None = None
    """An LSTM's."""
    p: Vector | None = None
    """The polarization that the next step uses, after any blend with q."""
    v: Vector | None = None
    """p's velocity."""
    c: Vector | None = None
    """The centroid of the last step's activity."""
    intrinsic: Vector | None = None
    """p before the blend. It has no effect on the next step."""
    q: Vector | None = None
    """A copy of the controller's `a`, which is ignored when it is set."""


class State(_Message):
    """In real units. When it is set, what is left out stays as it is."""

    layers: Annotated[list[LayerState], Field(fail_fast=True)] | None = None
    steps: Annotated[int, Field(ge=0)] | None = None
    """Since the reset."""
    total: Vector | None = None
    """The sum of the outputs so far, if the readout takes the mean."""


class Answer(_Message):
    prediction: Label
    """A class, or for regression a value in the target's units."""
    outputs: list[float]
    """One for each of the model's labels."""
    clipped_inputs: int
    saturations: int


class Stepped(_Message):
    answers: list[Answer]
    """One for each step."""
    state: State
    warnings: list[str]


class Turned(_Message):
    answer: Answer | None
    """Of the repeated step, or null if there was none to repeat."""
    unturned: Answer | None
    """Of the same step with no p turned."""
    state: State


class Directions(_Message):
    directions: dict[int, list[list[float]]]
    """By the index of each polarized layer, a unit vector for each neuron."""


class Polarization(_Message):
    entered: list[float]
    """The p that the step used."""
    turned: bool
    """Whether that was set by hand."""
    intrinsic: list[float]
    q: list[float]
    p: list[float]


class Moment(_Message):
    step: int
    answer: Answer | None
    """null where the state was reset or set."""
    layers: dict[int, Polarization]


class View(Directions):
    revision: int
    """It rises with every change."""
    trail: list[Moment]
    """The latest steps, oldest first."""
    state: State
    unturned: Answer | None
    """The last step's answer with no p turned, if one was."""
    rewards: int
    warnings: list[str]


class Controller(_Message):
    layer: int
    k: float
    dead_zone: float


class LayerDescription(_Message):
    name: str
    kind: str
    neurons: int
    polarized: bool
    controller: Controller | None
    """What steers its p."""
    port: Literal["gate", "select"] | None
    """If it is the last layer of such a controller."""


class Feature(_Message):
    name: str
    categories: list[str]
    """If it has any, it fills one input for each, with a 1 or a 0."""


class Description(_Message):
    target: str
    """Where the model runs, in words."""
    task: str
    labels: list[Label]
    sequential: bool
    """If not, each step starts from a fresh state."""
    readout: str
    features: list[Feature]
    means: list[float]
    """Of each input in training."""
    layers: list[LayerDescription]
    samples: int
    """In the data set that is served, if any."""


class Sample(_Message):
    x: list[list[float]]
    """Steps by inputs."""
    label: Label | None


class Refusal(_Message):
    detail: str
    """The cause."""
