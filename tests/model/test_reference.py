import numpy as np

from axoncore.model.network import Layer, initial_state, layer_step


def one_neuron(**changes):
    arrays = {"weights": np.ones((1, 1)), "bias": np.zeros(1), "alpha": np.zeros(1)}
    return Layer(**arrays, directions=np.array([[0.0, -1.0]]), **changes)


def test_a_silent_layer_keeps_p():
    layer = one_neuron(eta=1.0)
    state = initial_state(np, layer)._replace(p=np.array([0.6, 0.8]))
    state = layer_step(np, layer, state, np.zeros(1))
    assert state.c.tolist() == [0, 0]
    assert state.p.tolist() == [0.6, 0.8]


def test_a_velocity_that_cancels_p_keeps_p():
    layer = one_neuron(mu=0.5)
    state = initial_state(np, layer)._replace(v=np.array([-2.0, 0.0]))
    assert layer_step(np, layer, state, np.zeros(1)).p.tolist() == [1, 0]
