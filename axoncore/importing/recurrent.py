"""The RNN, GRU and LSTM operators. The float reference has their gates in ONNX's order."""

from typing import Literal

import numpy as np

from axoncore.model.formats import Floats
from axoncore.model.gated import GRU, LSTM, Gated
from axoncore.model.network import Layer

from .forms import Forms, Signal, check_width, is_live
from .graph import Node, Tensor
from .reading import Refusal

_GATES = {"RNN": 1, "GRU": GRU.GATES, "LSTM": LSTM.GATES}
_ACTIVATIONS = {
    "RNN": [["tanh"], ["relu"]],
    "GRU": [["sigmoid", "tanh"]],
    "LSTM": [["sigmoid", "tanh", "tanh"]],
}


def recurrent(
    forms: Forms,
    length: int,
    node: Node,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    c: Tensor | None = None,
    p: Tensor | None = None,
) -> list[Tensor]:
    """Y and Y_h, for sequences of `length` steps. No layer can read an LSTM's Y_c."""
    activation = _activation(node)
    if any(map(is_live, (w, r, b, p))):
        raise Refusal("has weights that depend on the input")
    if any(state is not None and (is_live(state) or state.any()) for state in (h, c)):
        raise Refusal("starts from a state that is not zero; the engine starts from zeros")
    if lengths is not None and (is_live(lengths) or (lengths != length).any()):
        raise Refusal("has sequence_lens; export it without, as the data gives each length")
    if x.ndim != 3:
        raise Refusal(f"has an input of {x.ndim} axes, not 3")

    batch_first = bool(node.get("layout"))
    inputs = forms.vectors(x.swapaxes(0, 1) if batch_first else x, (2,))
    samples, steps = inputs.samples, inputs.steps
    if (samples != samples[:1]).any():
        raise Refusal("runs across the samples of a batch; check batch_first")
    if len(steps) != length or (np.arange(length) != steps.T).any():
        raise Refusal("does not read every step of a sequence, in order")

    n = node.get("hidden_size", r.shape[-1])
    check_width(n)
    rows = _GATES[node.op] * n
    bias, recurrent_bias = np.split(_one_direction(b, "B", 2 * rows), 2)
    gated: Gated | None = None
    if node.op == "GRU":
        gated = GRU(recurrent_bias[2 * n :].copy() if node.get("linear_before_reset") else None)
        if gated.inner_bias is not None:
            recurrent_bias[2 * n :] = 0
    elif node.op == "LSTM":
        peepholes = _one_direction(p, "P", 3 * n).reshape(3, n)
        gated = LSTM(peepholes if peepholes.any() else None)
    weights = _one_direction(w, "W", rows, x.shape[2])
    form = forms.product(inputs.form, weights, bias + recurrent_bias)
    layer = Layer(
        weights=form.weights,
        bias=form.bias,
        activation=activation,
        recurrent_weights=_one_direction(r, "R", rows, n),
        gated=gated,
    )
    y = forms.elements(forms.whole(Signal(n, form.signal, layer)), samples, steps)[:, None]
    return [y.transpose(2, 0, 1, 3), y[-1].swapaxes(0, 1)] if batch_first else [y, y[-1]]


def _activation(node: Node) -> Literal["tanh", "relu"]:
    """Refuses the attributes that the engine does not have."""
    if (direction := node.get("direction", "forward")) != "forward":
        raise Refusal(f"is {direction[:20]!r}; the engine runs forward, a step at a time")
    if node.get("clip") is not None:
        raise Refusal("has the attribute clip, which the engine lacks")
    if node.get("input_forget"):
        raise Refusal("has the attribute input_forget, which the engine lacks")
    allowed = _ACTIVATIONS[node.op]
    names = [name.lower() for name in node.get("activations", allowed[0])]
    if node.op == "RNN":  # its default lists one for each of two directions
        names = names[:1]
    if names not in allowed:
        choice = " or ".join(map(str, allowed))
        raise Refusal(f"has the activations {str(names)[:80]}; the engine has {choice}")
    return "relu" if names == ["relu"] else "tanh"


def _one_direction(tensor: Tensor | None, name: str, *shape: int) -> Floats:
    if tensor is None:
        return np.zeros(shape)
    if tensor.shape != (1, *shape):
        raise Refusal(f"has {name} of shape {list(tensor.shape)}, not {[1, *shape]}")
    return tensor[0].astype(np.float64)
