"""A model, its state and its data, as the API's messages."""

from typing import Any

from axoncore.data import Dataset
from axoncore.data.labels import known
from axoncore.model.model import Model
from axoncore.model.network import Layer, Network
from axoncore.prediction import Prediction
from axoncore.stream import State

from . import messages

_TARGETS = {
    "float": "the float reference",
    "golden": "the integer golden model",
    "sim": "the RTL, in simulation",
    "netlist": "the netlist, in simulation",
    "board": "the board on USB",
}


def describe(model: Model, on: str, data: Dataset | None) -> messages.Description:
    network = model.network
    columns = [(f.name, f.categories) for f in model.schema.features] if model.schema else []
    columns = columns or [(f"x{index}", ()) for index in range(network.inputs)]
    return messages.Description(
        # A port may be the emulator's, so it is not called a board.
        target=_TARGETS.get(on.lower(), f"the engine at {on}"),
        task=model.task,
        labels=list(model.labels),
        sequential=model.sequential,
        readout=network.readout,
        features=[messages.Feature(name=name, categories=list(each)) for name, each in columns],
        means=model.scaling.mean.tolist(),
        layers=[_layer(network, index) for index in range(len(network.layers))],
        samples=len(data) if data else 0,
    )


def _layer(network: Network, index: int) -> messages.LayerDescription:
    layer = network.layers[index]
    controls = [c.control for each in network.connections for c in each if c.control]
    rules = {control.rule for control in controls if control.layer == index}
    reads_itself = any(each.vector == index + 1 for each in layer.connections)
    kind = "recurrent" if reads_itself or layer.recurrent_weights is not None else "dense"
    if units := layer.reflectron or layer.gated:
        kind = type(units).__name__
    return messages.LayerDescription(
        name=layer.name or f"layer {index}",
        kind=kind,
        neurons=layer.neurons,
        polarized=layer.polarized,
        controller=layer.steering and messages.Controller(**layer.steering._asdict()),
        port=("gate" if "gate" in rules else "select") if rules else None,
    )


def parts_of(layer: Layer) -> list[str]:
    """The entries of a layer's state that mean something."""
    polarization = ["p", "v", "c", "intrinsic"] * layer.polarized
    return ["a", *["cell"] * bool(layer.cells), *polarization, *["q"] * bool(layer.steering)]


def state_message(network: Network, state: State) -> messages.State:
    layers = [
        messages.LayerState(**{name: getattr(values, name).tolist() for name in parts_of(layer)})
        for layer, values in zip(network.layers, state.layers, strict=True)
    ]
    return messages.State(layers=layers, steps=state.steps, total=state.total.tolist())


def answer_message(result: Prediction) -> messages.Answer:
    return messages.Answer(
        prediction=result.labels.tolist()[0],
        outputs=result.outputs[0].tolist(),
        clipped_inputs=result.clipped_inputs,
        saturations=result.saturations,
    )


def sample_message(data: Dataset, index: int) -> messages.Sample:
    label: Any = None
    if data.y is not None and known(y := data.y[index : index + 1]).all():
        label = y.tolist()[0]
    return messages.Sample(x=data.inputs[index].tolist(), label=label)
