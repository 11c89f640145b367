from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import expit

import axoncore
from axoncore.benchmark import count_cycles, random_inputs
from axoncore.model import arithmetic as arith
from axoncore.model import formats as f
from axoncore.model.betas import exact_beta, with_beta
from axoncore.model.errors import CompileError, FitError
from axoncore.model.layout import lay_out
from axoncore.model.progress import silent
from axoncore.model.sequences import Sequences
from axoncore.model.spec import EngineSpec
from axoncore.verification import compare

from .networks import model_of, random_reflectron

MIXINGS = ("additive", "multiplicative")
VARIANTS = [
    {"mix": mix, "mixing": mixing, "cross": cross, "unique": unique}
    for mix, mixing, cross, unique in product(("outputs", "inputs"), MIXINGS, *[(False, True)] * 2)
] + [{"layer": layer, "mixing": mixing} for layer, mixing in product(("half", "full"), MIXINGS)]


def name(variant):
    return " ".join(key if value is True else value for key, value in variant.items() if value)


def most_reflections(variant):
    return 3 if variant.get("layer") and variant["mixing"] == "multiplicative" else 8


def reflectron_model(rng, variant, reflections, widths=(3, 5, 4), bits=16):
    x = Sequences.table(rng.uniform(-2, 2, (200, widths[0])))
    layers = [random_reflectron(rng, *shape, reflections, **variant) for shape in pairwise(widths)]
    if "layer" in variant:  # three even splits would leave little of a signal
        for layer in layers:
            layer.reflectron.beta[...] += 1.5
    return model_of(rng, *layers, inputs=x, weight_bits=bits), x


def error_from_float(model, x):
    """As a share of the outputs' deviation."""
    integer, real = (
        axoncore.predict(model, x.values[:, None], on=on) for on in ("golden", "float")
    )
    units = model.network.layers[0].reflectron
    assert integer.saturations == 0 or "multiplicative S2S" in str(units)  # whose sums have a cap
    return np.sqrt(np.mean((integer.outputs - real.outputs) ** 2) / real.outputs.var(axis=0).mean())


@pytest.mark.parametrize("variant", VARIANTS, ids=name)
def test_the_golden_model_follows_the_equations_at_every_depth(rng, variant):
    for reflections in range(most_reflections(variant) + 1):
        assert error_from_float(*reflectron_model(rng, variant, reflections)) < 0.03


def test_every_variant_matches_on_the_rtl(rng, link):
    for variant, deep in product(VARIANTS, (False, True)):
        reflections = most_reflections(variant) if deep else 1
        model, x = reflectron_model(rng, variant, reflections, (2, 3) if deep else (3, 9, 2), 8)
        inputs, _ = model.quantise(Sequences.table(x.values[:6] * np.arange(1, 7)[:, None]))
        result, _ = compare(link, model.compiled.graph, inputs, 2, False, silent)
        assert result.first_difference is None, name(variant)


@pytest.mark.parametrize("variant", VARIANTS, ids=name)
def test_every_variant_fits_the_icebreaker(rng, variant):
    for reflections, widths in ((1, (30, 16, 8)), (most_reflections(variant), (4, 8))):
        model, _ = reflectron_model(rng, variant, reflections, widths, 8)
        assert lay_out(model.compiled.graph, EngineSpec()).usage["split stages"].needed > 0


def test_default_n2s_is_one_dot_product_and_s2s_two(rng):
    for variant, wanted in (({}, [30, 8]), ({"layer": "half"}, [30, 15])):
        model, _ = reflectron_model(rng, variant, 1, (30, 8), 8)
        stages = lay_out(model.compiled.graph, EngineSpec()).operations[:-1]
        assert [stage.shape.words for stage in stages] == wanted


@pytest.mark.parametrize("variant", VARIANTS, ids=name)
def test_a_beta_of_a_sum_or_an_output_changes_no_weight(rng, variant):
    model, x = reflectron_model(rng, variant, 2)
    network = model.network
    for stage, split in product(range(3), ("output", "sum") if "layer" in variant else ["output"]):
        network = with_beta(network, rng.normal(), 0, stage, 1, split)
    changed = replace(model, network=network)
    images = [lay_out(each.compiled.graph, EngineSpec()) for each in (model, changed)]
    assert images[0].fixed_blocks == images[1].fixed_blocks and images[0].blocks != images[1].blocks
    assert error_from_float(changed, x) < 0.03


def test_too_many_stages_or_waiting_reflections_are_named(rng):
    model, _ = reflectron_model(rng, {}, 8, (2, 30), 8)
    with pytest.raises(FitError, match="272 split stages where the engine holds 256"):
        lay_out(model.compiled.graph, EngineSpec())
    model, _ = reflectron_model(rng, {}, 1, (2, 65), 8)
    with pytest.raises(FitError, match=r"260 waiting reflections .* fewer streams"):
        lay_out(model.compiled.graph, EngineSpec(), 4)


def test_a_product_for_each_of_too_many_synapses_is_refused(rng):
    variant = {"mix": "inputs", "mixing": "multiplicative", "unique": True}
    with pytest.raises(CompileError, match="layer 1 needs a row for each of 4,900 synapses"):
        reflectron_model(rng, variant, 4, (70, 70))


def test_weights_that_must_widen_and_then_do_not_fit_are_refused(rng):
    # Pairs of inputs that nearly cancel: 8 bits lose what is left of them.
    base = rng.normal(0, 1, (300, 300))
    x = Sequences.table(np.hstack([base, base]))
    layer = random_reflectron(rng, 600, 120, 1)
    large = 20 * rng.normal(0, 1, (120, 300))
    layer = replace(layer, weights=layer.weights + np.hstack([large, -large]) / 10)
    with pytest.raises(CompileError, match=r"8-bit weights in layer 1.* do not fit.* bytes of"):
        model_of(rng, layer, inputs=x, weight_bits=None)


@pytest.mark.parametrize(
    ("widths", "most"),
    [
        ((4, 8, 3), (40, 50)),
        ((2, 16, 8, 3), (90, 110)),
        ((13, 16, 8, 3), (110, 140)),
        ((30, 16, 8, 2), (130, 180)),
    ],
)
def test_the_default_variants_keep_their_cycles(rng, link, widths, most):
    for variant, limit in zip(({}, {"layer": "half"}), most, strict=True):
        layers = [random_reflectron(rng, *shape, 1, **variant) for shape in pairwise(widths[:-1])]
        graph = model_of(rng, *layers, classes=widths[-1]).compiled.graph
        assert count_cycles(link, graph, random_inputs(graph), 4, silent).by_streams[4] <= limit


def test_the_engine_rounds_nothing_off_an_exact_beta():
    beta = exact_beta(np, near := np.linspace(-9, 9, 5001))
    on_engine = arith.sigmoid(f.to_fixed(beta, f.BETA_FRACTION)) / 2**f.SHARE_FRACTION
    assert np.abs(on_engine - expit(beta))[np.abs(near) < 6.9].max() < 1e-12
    assert np.abs(expit(beta) - expit(near)).max() < 0.003
    assert (exact_beta(np, beta) == beta).all()


def test_a_reflectron_s_regression_of_a_wave_compiles_by_default(rng):
    x = rng.uniform(-3, 3, (1000, 2))
    model = axoncore.train("n2s", axoncore.load_data(x, np.sin(2 * x[:, 0]) * x[:, 1]))
    assert model.training["r2"] > 0.95 and model.training["float_difference"] < 0.01
