import copy
import logging

import jax
import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV

import axoncore
from axoncore.model import learner, training
from axoncore.model.batches import Batcher, Examples
from axoncore.model.errors import CompileError
from axoncore.model.parameters import untrained
from axoncore.model.reference import Reference
from axoncore.model.sequences import Sequences
from axoncore.model.settings import make_settings
from axoncore.model.training import fit, fit_seeds


def outputs(network, x):
    return Reference(network).run(Sequences.table(x), every_step=False)


def fitted(net, x, y, columns, **changes):
    inputs = Sequences.table(x)
    return fit(make_settings(net, changes).for_data(inputs), inputs, y, columns)


@pytest.mark.parametrize(
    ("shape", "counts"),
    [
        ((4, 8, 3), (67, 91, 163)),
        ((2, 16, 8, 3), (211, 283, 627)),
        ((13, 16, 8, 3), (387, 459, 1155)),
        ((30, 16, 8, 2), (650, 722, 1962)),
    ],
)
def test_the_parameter_counts_are_the_article_s(shape, counts):
    inputs, labels = Sequences.table(np.ones((shape[-1], shape[0]))), np.arange(shape[-1])
    for net, count in zip(("mlp", "n2s", "s2s"), counts, strict=True):
        settings = make_settings(net, {"hidden": shape[1:-1], "epochs": 0})
        assert fit(settings, inputs, labels, shape[-1]).parameters == count


def test_a_plain_step_follows_the_numerical_gradient(rng):
    x, y = rng.normal(size=(9, 3)), np.arange(9) % 3
    changes = {"hidden": 4, "cross": True, "unique": True, "epochs": 1, "optimiser": "sgd"}
    changes |= {"learning_rate": 0.5, "weight_decay": 0.2, "smoothing": 0, "noise": 0}
    before, after = (
        untrained(make_settings("n2s", changes), 0, 3, 3),
        fitted("n2s", x, y, 3, **changes),
    )

    def arrays(network):
        layer = network.layers[0]
        splits = layer.reflectron.beta, layer.reflectron.gamma
        return layer.weights, network.readout_weights, layer.bias, network.readout_bias, *splits

    def loss(which, index, change):
        arrays(moved := copy.deepcopy(before))[which][index] += change
        return -log_softmax(outputs(moved, x), axis=1)[np.arange(9), y].mean()

    for which, (old, new) in enumerate(zip(arrays(before), arrays(after), strict=True)):
        for index in np.ndindex(old.shape):
            slope = (loss(which, index, 0.01) - loss(which, index, -0.01)) / 0.02
            decay = 0.2 * old[index] * (which < 2)
            assert new[index] == pytest.approx(old[index] - 0.5 * (slope + decay), abs=2e-5)


def test_seeds_together_give_what_each_gives_alone(rng, monkeypatch):
    x = rng.normal(size=(4, 40, 3))
    x[2, 0, 0] = np.nan
    tables = {7: x[0], 5: x[1, :33], 1: x[2], 3: x[3]}
    examples = {s: Examples(Sequences.table(t), (t[:, 1] > 0) * 1) for s, t in tables.items()}
    changes, shares = {"hidden": 3, "epochs": 40, "batch": 8, "learning_rate": 0.05}, []
    settings = make_settings("mlp", changes).for_data(examples[7].inputs)
    together = fit_seeds(settings, examples, 2, lambda _, done, total: shares.append(done / total))
    assert list(together) == [7, 5, 1, 3] and together[1] is None
    assert shares == sorted(shares) and shares[-1] == 1

    monkeypatch.setattr(training, "_CALL_VALUES", 7 * 8 * 3)  # calls that end within epochs
    for seed in (5, 3):
        alone = fitted("mlp", tables[seed], examples[seed].targets, 2, seed=seed, **changes)
        np.testing.assert_allclose(outputs(together[seed], x[0]), outputs(alone, x[0]), atol=1e-3)
    with pytest.raises(CompileError, match="diverged; lower learning_rate"):
        fitted("mlp", x[2], examples[1].targets, 2, epochs=1, hidden=1)


def test_a_fit_of_a_known_shape_compiles_nothing_and_keeps_nothing_of_the_last(rng, caplog):
    x = rng.normal(size=(70, 2))
    y, changes = x[:, :1] * x[:, 1:], {"hidden": 5, "task": "regression"}
    other = {"seed": 1, "epochs": 7, "learning_rate": 0.03, "weight_decay": 1.0}
    learner._kept_learner.cache_clear()
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        fresh = fitted("mlp", x, y, 1, **changes)
        assert "Compiling" in caplog.text
        caplog.clear()
        between = fitted("mlp", x[:40], y[:40], 1, **changes, **other)
        again = fitted("mlp", x, y, 1, **changes)
        assert "Compiling" not in caplog.text
    assert (outputs(again, x) == outputs(fresh, x)).all()
    assert (outputs(between, x) != outputs(fresh, x)).all()


def test_each_epoch_deals_every_sequence_with_its_own_steps(rng):
    lengths = np.array([1, 2, 3, 3, 2, 1, 40])
    inputs = Sequences(np.repeat(np.arange(7.0), lengths)[:, None], lengths)
    settings = make_settings("rnn", {"batch": 2, "readout": "mean"})
    batcher = Batcher(rng, settings, Examples(inputs, np.arange(7)))
    for _ in range(2):
        epoch = [batcher.take(1) for _ in range(4)]
        assert {label for batch in epoch for label in batch.y[0]} == set(range(7))
        for x, _, share, y, _ in epoch:
            np.testing.assert_allclose((x[0, ..., 0] * share[0]).sum(axis=0), y[0], rtol=1e-5)
            assert ((share[0] > 0).sum(axis=0) == lengths[y[0]]).all()
            assert x.shape[1] <= 4 or 6 in y


@pytest.mark.parametrize(
    ("net", "changes"),
    [
        ("n2s", {"reflections": 8, "mixing": "multiplicative", "mix": "inputs", "unique": True}),
        ("s2s", {"reflections": 3, "mixing": "multiplicative", "layer": "full"}),
    ],
)
def test_the_deepest_variants_learn(net, changes):
    model = axoncore.train(net, "iris", hidden=8, epochs=100, **changes)
    assert model.training["accuracy"] >= 0.9


def test_regression_follows_a_wave():
    x = np.linspace(-(3**0.5), 3**0.5, 801)[:, None]
    y = 2**0.5 * np.sin(5 * x)
    network = fitted("mlp", x[::2], y[::2], 1, task="regression")
    assert np.std(outputs(network, x[1::2]) - y[1::2]) < 0.15  # a straight line has 1


def test_regression_does_not_memorise_a_small_noisy_table():
    x, y = ((a - a.mean(axis=0)) / a.std(axis=0) for a in load_diabetes(return_X_y=True))
    network = fitted("mlp", x[:300], y[:300, None], 1, task="regression")
    ridge = RidgeCV().fit(x[:300], y[:300]).predict(x[300:])
    assert np.std(outputs(network, x[300:])[:, 0] - y[300:]) < 1.05 * np.std(ridge - y[300:])
