"""Controllers, frozen parts, the ridge readout, and the ways to learn directions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge

import axoncore
from axoncore.data.builtin import MEMORY_TASKS
from axoncore.model.batches import Examples
from axoncore.model.errors import DataError, SettingsError
from axoncore.model.model import Scaling
from axoncore.model.parameters import untrained
from axoncore.model.reference import Reference
from axoncore.model.sequences import Sequences
from axoncore.model.settings import make_settings
from axoncore.model.training import fit_seeds

EXAMPLES = Path(__file__).parents[2] / "examples"
RESERVOIR = {"frozen": "weights,directions,controller", "readout_by": "ridge"}


def examples_of(task, rng, count=256, depth=None):
    data = task.draw(rng, count, depth)
    return Examples(Scaling.fit(data.inputs.values)(data.inputs), data.y)


def last_states(network, inputs):
    runs = [Reference(network) for _ in inputs]
    for run, steps in zip(runs, inputs, strict=True):
        run.feed(steps)
    return [run.read_state()[0] for run in runs]


def accuracy(model, data, on="golden"):
    return np.mean(axoncore.predict(model, data, on=on).labels == data.y)


@pytest.fixture(scope="module")
def holder():
    return axoncore.train(EXAMPLES / "mode-reservoir.toml", "mode", epochs=5)


def test_a_learned_controller_holds_the_mode_on_a_frozen_reservoir(holder, rng):
    deep = MEMORY_TASKS["mode"].draw(rng, 40, 100)
    assert accuracy(holder, deep) == 1
    assert axoncore.verify(holder, deep, limit=2).mismatches == 0
    first = untrained(make_settings(EXAMPLES / "mode-reservoir.toml", {}), 0, 3, 2)
    for name in ("recurrent_weights", "bias", "directions"):
        assert (getattr(holder.network.layers[0], name) == getattr(first.layers[0], name)).all()
    assert max(abs(np.linalg.eigvals(first.layers[0].recurrent_weights))) == pytest.approx(0.9)

    plain = axoncore.train(EXAMPLES / "mode-reservoir.toml", "mode", alpha=0, **RESERVOIR)
    assert accuracy(plain, deep) < 0.8


def test_the_controller_alone_adapts_a_model_to_swapped_classes(holder, rng, cli):
    few, deep = (MEMORY_TASKS["mode"].draw(rng, 32, depth) for depth in (8, 30))
    np.savez("swapped.npz", x=np.array(few.x), y=1 - few.y)
    holder.save("old")
    changes = "--set", "frozen=weights,directions,readout", "--set", "learning_rate=0.1"
    cli("train", "old", "--data", "swapped.npz", *changes, "--set", "noise=0", "-o", "new.axon")
    new = axoncore.load("new.axon")
    assert accuracy(holder, deep) == 1 and accuracy(new, deep) < 0.1
    assert (new.scaling.mean == holder.scaling.mean).all()
    assert (new.network.readout_weights == holder.network.readout_weights).all()
    assert (new.network.layers[0].weights == holder.network.layers[0].weights).all()
    report = cli("inspect", "new.axon").stdout
    assert "3-(reservoir 48, steering 2)-2" in report and "controller" in report


def test_a_model_keeps_its_columns_and_classes_when_it_learns_on(rng):
    table = pd.DataFrame({"size": rng.normal(size=90), "town": rng.choice(["Ayr", "Ely"], 90)})
    table["kind"] = np.where(table.town == "Ayr", "a", np.where(table["size"] > 0, "b", "c"))
    model = axoncore.train("mlp", table, label="kind", hidden=32, **RESERVOIR)
    part = table[table.town == "Ely"].assign(extra=lambda t: t["size"] ** 2)[::-1]
    part = part[["extra", "kind", "town", "size"]].rename(columns=str.upper)
    again = axoncore.train(model, part, **RESERVOIR)
    assert (again.labels, again.schema.features) == (model.labels, model.schema.features)
    assert again.training["accuracy"] > 0.85

    other = table.assign(sign=np.where(table["size"] > 0, "plus", "minus"))
    assert axoncore.train(model, other, label="sign", **RESERVOIR).labels == ("minus", "plus")
    with pytest.raises(SettingsError, match="take readout out of frozen"):
        axoncore.train(model, table.assign(kind=table.kind + "x"), frozen="readout")
    with pytest.raises(SettingsError, match="hidden is fixed by the model"):
        axoncore.train(model, table, hidden=4)
    with pytest.raises(DataError, match="town"):
        axoncore.train(model, table.drop(columns="town"))
    with pytest.raises(DataError, match="4 features but the model takes 3"):
        axoncore.train(model, "iris")


@pytest.mark.parametrize("name", ["context-area", "polarization-steering", "controlled-context"])
def test_the_articles_declarations_learn_and_compile(name):
    model = axoncore.train(EXAMPLES / f"{name}.toml", "mode", radius=0.9, **RESERVOIR)
    assert model.training["accuracy"] > 0.75
    assert model.training["float_agreement"] > 0.95


@pytest.mark.parametrize("name", ["gate", "select"])
def test_a_controller_learns_to_shut_out_distraction(name, rng):
    task = MEMORY_TASKS["distract"]._replace(classes=4, depth=4)
    data, unseen = task.draw(rng, 400), task.draw(rng, 200, 4)
    model = axoncore.train(EXAMPLES / f"{name}.toml", data)
    assert accuracy(model, unseen) > 0.9
    port = model.network.layers[0]
    x = model.scaling.apply(unseen.inputs.values)[:, -port.weights.shape[1] :]
    o, is_cue = x @ port.weights.T + port.bias, unseen.inputs.values[:, 2] == 0
    admitted = expit(o[:, 0]) if name == "gate" else o[:, 0] >= o[:, 1]
    assert admitted[is_cue].mean() > 2 * admitted[~is_cue].mean()


def test_the_ridge_readout_is_scikit_learn_s(rng):
    examples = examples_of(MEMORY_TASKS["radar"], rng, 40)
    settings = make_settings("polarized", {"hidden": 6, "ridge": 0.02, **RESERVOIR})
    network = fit_seeds(settings, {0: examples}, 2)[0]
    states = [state.a for state in last_states(network, examples.inputs)]
    oracle = Ridge(alpha=0.02 * 40).fit(states, np.eye(2)[examples.targets])
    np.testing.assert_allclose(network.readout_weights, oracle.coef_, atol=1e-9)
    np.testing.assert_allclose(network.readout_bias, oracle.intercept_, atol=1e-9)


def test_contrast_parts_the_classes_p_with_directions_alone(rng):
    x, y = rng.normal(0, 0.2, (64, 3, 2)), np.arange(64) % 2
    examples = Examples(Sequences.of(list(x + 2 * np.eye(2)[y, None])), y)
    changes = {"hidden": 12, "frozen": "weights,readout", "directions_by": "contrast", "noise": 0}
    settings = make_settings("polarized", changes | {"epochs": 150, "learning_rate": 0.05})

    def apart(network):
        p = np.array([state.p for state in last_states(network, examples.inputs)])
        return np.hypot(*p[y == 0].mean(axis=0) - p[y == 1].mean(axis=0))

    for seed, network in fit_seeds(settings, {1: examples, 2: examples}, 2).items():
        first = untrained(settings, seed, 2, 2)
        assert apart(network) > 1.2 > 1.5 * apart(first)
        assert (network.layers[0].weights == first.layers[0].weights).all()
        assert (network.readout_weights == first.readout_weights).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_one_batch_of_rewards_turns_the_directions_as_the_article_says(rng, sign):
    examples = examples_of(MEMORY_TASKS["mode"], rng, 12)
    changes = {"hidden": 5, "frozen": "weights,readout", "epochs": 1, "directions_by": "reward"}
    settings = make_settings("polarized", changes | {"reward_rate": 0.9, "reward_sign": sign})
    first = untrained(settings, 3, 3, 2)
    right = Reference(first).answers(examples.inputs).argmax(axis=1) == examples.targets
    d = first.layers[0].directions @ [1, 1j]
    wanted = d.copy()
    for state, r in zip(last_states(first, examples.inputs), right - right.mean(), strict=True):
        p = state.p @ [1, 1j]
        moved = d + 0.9 * sign * r * state.a * (p - (p / d).real * d)
        wanted *= moved / abs(moved) / d
    network = fit_seeds(settings, {3: examples}, 2, starts={3: first})[3]
    np.testing.assert_allclose(network.layers[0].directions @ [1, 1j], wanted, atol=1e-5)
    assert abs(wanted - d).max() > 0.01
