"""Recipes, layouts, the training loop and the cache, on the shipped bench and sample."""

import subprocess
import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from labctl.bench.config import load_bench
from labctl.bench.light_path import Element
from labctl.datasets import load_dataset
from labctl.errors import InputError
from labctl.folders import cache_folder
from labctl.networks.fit import evaluate, fit
from labctl.networks.fourier_geometry import place_regions, read_geometry
from labctl.networks.mask_file import digest, load_masks
from labctl.networks.masks import Region
from labctl.networks.readout import class_scores
from labctl.networks.recipe import AnyRecipe, FourierRecipe, Recipe, describe
from labctl.networks.training import cache_key, cached, find_cached, predict, train

LIBRARY = Path(__file__).parents[2] / "protocols" / "library"
DIGITS = tuple("0123456789")
QUICK = {"dataset": "mnist-sample", "epochs": 3, "batch": 100, "region": "302.4 um"}
BRIEF = QUICK | {"epochs": 0.1, "size": 32}


@pytest.fixture(scope="module")
def bench():
    return load_bench(LIBRARY / "benches" / "afnn.yaml")


@pytest.fixture(scope="module")
def shipped():
    return load_masks(LIBRARY / "masks" / "afnn.npz")


def accuracy(bench, masks, incoherence):
    data = load_dataset("mnist-sample")
    powers = predict(bench, masks, data.images, incoherence)
    return np.mean(class_scores(powers, masks.info.regions).argmax(1) == data.labels)


def with_element(bench, index, element):
    path = list(bench.path())
    path.insert(index, Element.model_validate(element))
    main = bench.setups["main"].model_copy(update={"light_path": tuple(path)})
    return replace(bench, setups={"main": main})


def test_shipped_masks_come_from_the_default_recipe_and_classify(bench, shipped):
    recipe = FourierRecipe(incoherence=0.49)
    assert shipped.info.training["key"] == cache_key(bench, recipe)
    assert shipped.info.regions == describe(bench, recipe, DIGITS).regions
    assert accuracy(bench, shipped, 0.49) >= 0.95


@pytest.mark.parametrize(
    ("settings", "incoherence"),
    [
        ({}, 0),
        ({"incoherence": [0, 0.9], "encoding": "binary", "distortion": 0.03}, 0.5),
        ({"differential": True}, 0),
    ],
)
def test_a_short_training_learns_digits(bench, settings, incoherence):
    calls = []
    masks = train(bench, FourierRecipe(**QUICK, **settings), lambda *call: calls.append(call))
    assert accuracy(bench, masks, incoherence) > 0.7
    assert calls == [(n + 1, len(calls)) for n in range(len(calls))]
    assert masks.info.training["held_out"]["accuracy"] > 0.7
    levels = masks.phases["fourier"] * 256 / (2 * np.pi)
    np.testing.assert_allclose(levels, np.rint(levels).clip(0, 255), atol=1e-3)


def test_training_goes_on_from_other_masks(bench, shipped):
    tuned = train(
        bench, FourierRecipe(dataset="mnist-sample", epochs=0.1, rate=0.01), start=shipped
    )
    assert accuracy(bench, tuned, 0) > 0.9
    assert digest(tuned) != digest(shipped)
    assert "key" not in tuned.info.training


def test_the_seed_alone_decides_the_masks_and_torch_is_left_as_it_was(bench):
    state = torch.get_rng_state()
    first, again, other = (train(bench, FourierRecipe(**BRIEF, seed=seed)) for seed in (1, 1, 2))
    assert digest(first) == digest(again)
    assert not np.array_equal(first.phases["fourier"], other.phases["fourier"])
    assert torch.equal(state, torch.get_rng_state())


def test_the_cache_trains_once_and_replaces_a_damaged_file(bench):
    recipe, calls = FourierRecipe(**BRIEF), []
    assert find_cached(bench, recipe) is None
    first = cached(bench, recipe)
    assert digest(cached(bench, recipe, lambda *call: calls.append(call))) == digest(first)
    assert not calls
    (file,) = cache_folder("masks").iterdir()
    file.write_bytes(file.read_bytes()[:100])
    assert digest(cached(bench, recipe)) == digest(first) == digest(load_masks(file))


def test_the_key_follows_what_changes_the_masks_and_nothing_else(bench, tmp_path):
    recipe = FourierRecipe()
    key = cache_key(bench, recipe)
    filtered = replace(with_element(bench, 7, {"filter": {"density": 1}}), name="other")
    assert cache_key(filtered, recipe) == key
    assert cache_key(bench, FourierRecipe(dataset={"name": "mnist", "folder": tmp_path})) == key
    others = {
        cache_key(replace(bench, wavelength=633e-9), recipe),
        cache_key(with_element(bench, 4, {"iris": {"diameter": "1 mm"}}), recipe),
        cache_key(bench, FourierRecipe(seed=1)),
        cache_key(bench, FourierRecipe(dataset="fashion-mnist")),
    }
    for value in (0, 255):
        file = tmp_path / "own.npz"
        np.savez(file, x_train=np.full((2, 8, 8), value, np.uint8), y_train=[0, 1])
        others.add(cache_key(bench, FourierRecipe(dataset={"path": file})))
    assert len(others - {key}) == 6


def test_planning_loads_no_torch():
    script = (
        "import sys; from labctl.bench.config import load_bench;"
        "from labctl.networks import recipe, training;"
        "bench, default = load_bench(sys.argv[1]), recipe.FourierRecipe();"
        "recipe.describe(bench, default, 'ab'); recipe.seconds(default);"
        "training.find_cached(bench, default); sys.exit('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, LIBRARY / "benches" / "afnn.yaml"]
    assert subprocess.run(command, timeout=120).returncode == 0


def test_ten_regions_lie_on_the_rim_of_a_grid(bench):
    regions = describe(bench, FourierRecipe(), DIGITS).regions
    sites = [(round(r.x / 2.1168e-3, 6), round(r.y / 2.1168e-3, 6)) for r in regions]
    row = (-1.5, -0.5, 0.5, 1.5)
    assert sites == [*((x, -1) for x in row), (-1.5, 0), (1.5, 0), *((x, 1) for x in row)]


@given(st.integers(2, 40), st.booleans(), st.floats(-3, 3))
def test_regions_are_apart_and_clear_of_the_zero_order(count, differential, shift):
    classes = [str(n) for n in range(count)]
    regions = place_regions(
        classes,
        width=0.3,
        spacing=1,
        image=(1, 1),
        zero_order_at=(shift, 0),
        differential=differential,
    )
    assert len(regions) == count * (1 + differential)
    assert [r.label for r in regions if r.sign > 0] == classes
    assert all(max(abs(r.x - shift), abs(r.y)) > 0.649 for r in regions)
    assert all(max(abs(a.x - b.x), abs(a.y - b.y)) > 0.999 for a, b in combinations(regions, 2))


def test_relays_and_mirrors_enter_the_geometry(bench):
    folded = with_element(with_element(bench, 7, {"mirror": "x"}), 5, {"relay": {}})
    geometry = read_geometry(folded, "input", "fourier")
    assert (geometry.first_focal, geometry.second_focal) == ((-0.15, -0.15), (-0.15, 0.15))
    wider = with_element(bench, 5, {"relay": {"magnification": 2}})
    assert read_geometry(wider, "input", "fourier").irises[0].diameter == pytest.approx(4.1e-3)


@pytest.mark.parametrize(
    ("index", "element", "message"),
    [
        (4, {"distance": "1 cm"}, "no 4f system"),
        (7, {"lens": {"focal_length": "1 m"}}, "no 4f system"),
        (7, {"iris": {"diameter": "5 mm"}}, "not in a Fourier plane"),
        (1, {"distance": "3 cm"}, "does not image"),
    ],
)
def test_a_light_path_outside_the_model_is_refused(bench, index, element, message):
    with pytest.raises(InputError, match=message):
        describe(with_element(bench, index, element), FourierRecipe(incoherence=0.5), DIGITS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"incoherence": 0.5, "cell": "20 um"}, "not a whole number"),
        ({"incoherence": 0.5, "cell": "160 um"}, "only up to an image pixel"),
        ({"input_pitch": "80 um"}, "not a whole number"),
        ({"encoding": "grey"}, "cannot show grey"),
        ({"size": 1400}, "does not fit"),
        ({"region": "3 mm"}, "must be between"),
        ({"spacing": "4 mm"}, "the sensor ends"),
        ({"spacing": "3.3 mm"}, "field ends"),
        ({"fourier": "slm2"}, "no role 'slm2'"),
    ],
)
def test_a_recipe_that_does_not_fit_the_bench_is_refused(bench, settings, message):
    with pytest.raises(InputError, match=message):
        describe(bench, FourierRecipe(**settings), DIGITS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "furier"}, "Did you mean 'fourier'"),
        ({"incoherence": [0.9, 0.1]}, "low, high"),
        ({"incoherence": 1.5}, "less than or equal to 1"),
        ({"dataset": {"name": "mnist", "split": "test"}}, "not trained on test images"),
        ({"jitter": "-1 um"}, "greater than or equal to 0"),
    ],
)
def test_a_bad_recipe_is_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        TypeAdapter(AnyRecipe).validate_python(settings)


def test_a_recipe_reads_back_and_takes_training_images():
    recipe = FourierRecipe(dataset="fashion-mnist", incoherence=[0, "90 %"], region="0.5 mm")
    assert recipe.dataset.split == "train"
    assert FourierRecipe.model_validate(recipe.model_dump(mode="json")) == recipe


def test_predict_refuses_what_the_masks_were_not_made_for(bench, shipped):
    images = np.zeros((1, 28, 28), np.uint8)
    with pytest.raises(InputError, match="8-bit images of 28 x 28"):
        predict(bench, shipped, images / 255)
    with pytest.raises(InputError, match="between 0 and 1"):
        predict(bench, shipped, images, 49)
    with pytest.raises(InputError, match="Train masks for this bench"):
        predict(replace(bench, wavelength=633e-9), shipped, images)


def two_regions():
    return [Region(label=name, x="0 m", y="0 m", width="1 mm") for name in "ab"]


@pytest.mark.parametrize("loss", [None, lambda powers, y: -powers[range(len(y)), y].log().mean()])
def test_any_module_can_be_trained(loss):
    inputs = np.random.default_rng(0).normal(size=(400, 3)).astype(np.float32)
    labels = (inputs[:, 0] > inputs[:, 2]).astype(int)
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Softmax(1))
    torch.nn.init.zeros_(model[0].weight), torch.nn.init.zeros_(model[0].bias)
    fit(model, inputs, labels, two_regions(), Recipe(network="toy", batch=50), loss=loss)
    assert evaluate(model, inputs, labels, two_regions()).accuracy > 0.95


def test_scores_of_known_powers():
    powers = np.array([[0.3, 0.1], [0.1, 0.4], [0.2, 0.1]], np.float32)
    scores = evaluate(torch.nn.Identity(), powers, np.array([0, 1, 1]), two_regions())
    assert (scores.accuracy, scores.efficiency, scores.margin) == pytest.approx((2 / 3, 0.4, 0.5))
