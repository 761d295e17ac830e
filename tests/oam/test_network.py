"""The OAM network against torchoptics, what its losses train, and what its recipe refuses."""

import json
from itertools import product

import numpy as np
import pytest
import torch
import torchoptics
from small_oam import RECIPE, SAMPLE, write_oam_bench

import labctl
from labctl.datasets import load_dataset
from labctl.networks import training
from labctl.networks.oam import Kernel, OamNetwork, kernel_grid
from labctl.networks.oam_recipe import OamRecipe, lay_out_oam, oam_geometry_for
from labctl.networks.oam_training import FieldLoss, exact_network, output_spectra
from labctl.optics.modes import laguerre_gauss, oam_spectrum
from labctl.optics.propagation import centres

TEST = load_dataset(SAMPLE)
INPUTS = (TEST.images / 255).astype(np.float32)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return write_oam_bench(tmp_path_factory.mktemp("bench"))


@pytest.fixture(scope="module")
def bench(file):
    return labctl.load_bench(file)


@pytest.fixture(scope="module")
def masks(file):
    return labctl.train(RECIPE, bench=file)


def accuracy(bench, masks):
    return np.mean(training.predict(bench, masks, TEST.images).argmax(1) == TEST.labels)


def test_training_sends_each_class_to_its_order(bench, masks):
    assert accuracy(bench, masks) > 0.95
    assert masks.info.pitch == pytest.approx(
        {"input": 25e-6, "kernel": 25e-6, "layer1": 50e-6, "layer2": 50e-6}
    )
    assert masks.phases["layer1"].shape == (32, 32)


def test_the_fields_agree_with_torchoptics(bench, masks):
    """On the panels' own pixels, with every mirror and relay written out."""
    pitch, x = 12.5e-6, centres(128, 12.5e-6)
    beam = np.exp(-np.add.outer(x**2, x**2) / 4e-3**2)

    def spread(values, block):
        wide = np.kron(values, np.ones((block, block)))
        return np.pad(wide, (128 - len(wide)) // 2)

    def through(light, distance):
        field = torchoptics.Field(torch.tensor(light.copy()), 632.8e-9, spacing=pitch)
        return field.propagate_to_z(distance, propagation_method="ASM", asm_pad=192).data.numpy()

    light = spread(INPUTS[0], 4) * beam
    light = light / np.linalg.norm(light) / pitch * spread(masks.amplitudes["input"], 2)
    # A mirror in x and a turn by half a circle leave y reversed.
    light = light[::-1] * spread(np.exp(1j * masks.phases["kernel"]), 2)
    light = through(light[::-1], 0.05) * spread(np.exp(1j * masks.phases["layer1"]), 4)
    light = through(light[:, ::-1], 0.1) * spread(np.exp(1j * masks.phases["layer2"]), 4)
    network = exact_network(bench, masks)
    with torch.no_grad():
        field = network.fields(torch.tensor(INPUTS[:1]))[0].numpy()
    for order, radial in [(3, 0), (-1, 0), (2, 1), (-3, 0), (0, 2)]:
        ours, theirs = (
            abs(np.vdot(laguerre_gauss(order, radial, u, u, 0.3e-3), f)) * (u[1] - u[0]) ** 2
            for u, f in ((network.grid, field), (x, light))
        )
        assert ours == pytest.approx(theirs, rel=0.05, abs=2e-3)
    assert np.linalg.norm(field) * 1.6e-3 / len(field) == pytest.approx(
        np.linalg.norm(light) * pitch, rel=0.06
    )


def test_the_kernel_convolves_the_spectrum():
    x = centres(128, 25e-6)
    kernel = Kernel(x, x, [-1, 1, 4], "complex", 0)
    kernel.weights.data = torch.tensor([[1.0, 0], [0, 2], [0, 0]])
    values = kernel().detach().numpy()
    assert np.abs(values).max() == pytest.approx(1)
    spectrum = oam_spectrum(values * laguerre_gauss(3, 0, x, x, 0.4e-3), [2, 3, 4, 7])
    np.testing.assert_allclose(spectrum, [0.2, 0, 0.8, 0], atol=1e-3)


@pytest.mark.parametrize("kernel", ["phase", "none"])
def test_a_kernel_without_a_modulus_leaves_the_input_panel_to_the_image(file, bench, kernel):
    masks = labctl.train(RECIPE | {"kernel": kernel}, bench=file)
    assert masks.amplitudes == {}
    assert masks.phases["kernel"].any() == (kernel == "phase")
    assert accuracy(bench, masks) > 0.9


def test_the_field_loss_is_the_squared_distance_from_the_target_mode():
    x = centres(64, 50e-6)
    modes = np.array([laguerre_gauss(order, 0, x, x, 0.4e-3) for order in (1, 3)])
    loss, first = FieldLoss(modes, 50e-6), torch.tensor(modes[:1])
    found = [loss(f, torch.tensor([n])) for f, n in [(first, 0), (first, 1), (-first, 0)]]
    assert found == pytest.approx([0, 1, 2], abs=1e-4)


def test_the_field_loss_makes_laguerre_gauss_modes(file, bench):
    recipe = RECIPE | {"loss": "field", "batch": 20, "epochs": 2, "rate": 0.3}
    masks = labctl.train(recipe, bench=file)
    assert accuracy(bench, masks) > 0.85
    orders = list(range(-5, 6))
    spectra = output_spectra(bench, masks, INPUTS[:30], orders)
    means = [spectra[TEST.labels[:30] == n].mean(0) for n in range(3)]
    assert [orders[mean.argmax()] for mean in means] == RECIPE["orders"]


def test_a_class_shares_its_light_among_several_orders(file, bench):
    recipe = {"orders": [[-3, -1], [2, 4], 0], "purity": 3, "epochs": 10}
    masks = labctl.train(RECIPE | recipe, bench=file)
    powers = training.predict(bench, masks, TEST.images)
    shares = powers / powers.sum(1, keepdims=True)
    means = [shares[TEST.labels == n].mean(0) for n in range(3)]
    expected = [[0.5, 0.5, 0, 0, 0], [0, 0, 0.5, 0.5, 0], [0, 0, 0, 0, 1]]
    np.testing.assert_allclose(means, expected, atol=0.15)


def errors_when_displaced(bench, masks):
    network, wrong = exact_network(bench, masks), []
    for layer, shift in product(network.layers, (-100e-6, 100e-6)):
        centred, layer.pixels = layer.pixels, layer.pixels + shift
        wrong.append(network(torch.tensor(INPUTS)).argmax(1).numpy() != TEST.labels)
        layer.pixels = centred
    return np.mean(wrong)


def test_masks_trained_with_jitter_bear_a_displaced_layer(file, bench, masks):
    tolerant = labctl.train(RECIPE | {"jitter": "50 um", "epochs": 20}, bench=file)
    assert errors_when_displaced(bench, tolerant) < errors_when_displaced(bench, masks) / 2


def test_hardening_goes_on_from_the_same_masks_with_flaws(file, bench, masks):
    harden, told = {"jitter": "50 um", "epochs": 20, "rate": 0.2}, []
    hardened = labctl.train(
        RECIPE | {"harden": harden}, bench=file, progress=lambda *steps: told.append(steps)
    )
    assert errors_when_displaced(bench, hardened) < errors_when_displaced(bench, masks) / 2
    np.testing.assert_allclose(hardened.amplitudes["input"], masks.amplitudes["input"], atol=1e-6)
    assert told == [(n + 1, len(told)) for n in range(len(told))]


def test_the_one_class_loss_keeps_an_unseen_class_from_the_targets(file, bench):
    def distances(masks, *classes):
        images = load_dataset({"name": "fashion-mnist-sample", "classes": classes}).images
        powers = training.predict(bench, masks, images)
        amplitudes = np.sqrt(powers / powers.sum(1, keepdims=True))
        targets = np.sqrt(np.kron(np.eye(2), [0.5, 0.5]))
        return np.linalg.norm(amplitudes[:, None] - targets, axis=2).min(1)

    normal = {"name": "fashion-mnist-sample", "classes": ["trouser", "sneaker"]}
    recipe = {"dataset": normal, "orders": [[-3, -1], [1, 3]], "loss": "one-class", "epochs": 60}
    masks = labctl.train(RECIPE | recipe, bench=file)
    coats = distances(masks, "coat")
    assert np.quantile(coats, 0.1) > np.quantile(distances(masks, "trouser", "sneaker"), 0.9)
    # Pulling alone leaves them far nearer than this.
    assert np.median(coats) > 0.45


def test_flaws_are_drawn_only_in_training(bench):
    recipe = OamRecipe.model_validate(RECIPE | {"stray": "3 %"})
    geometry = oam_geometry_for(bench, recipe)
    info = lay_out_oam(geometry, recipe, TEST.classes, (28, 28))
    kernel = Kernel(*kernel_grid(info), [-2, 1, 3], "complex", 0)
    network = OamNetwork(geometry, recipe, info, kernel, [np.zeros((32, 32))] * 2)
    images = torch.tensor(INPUTS[:4])
    assert not torch.equal(network(images), network(images))
    assert torch.equal(network.eval()(images), network(images))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"orders": [1, 3]}, "`orders` has 2 entries, and the data has 3 classes"),
        ({"orders": [1, [3, 1], 5]}, "the order 1 is listed 2 times"),
        ({"orders": [1, 3, 40]}, "ring of order 40 is wider than the iris"),
        ({"pixel": "30 um"}, "not a whole number of the 12.5 µm pixels"),
        ({"input_pitch": "100 um"}, "has room for 1.6 mm"),
        ({"decoder": "fork", "radial": 2}, "reads one radial mode"),
        ({"decoder": "hologram"}, "go together"),
        ({"decoder": "hologram", "pictures": [["#"], ["#"]]}, "needs as many `pictures`"),
        ({"decoder": "sorter"}, "takes 2 of the panels before the camera"),
        ({"input": "layer1"}, "must be in amplitude `mode`"),
        ({"convolution": "layer2"}, "one or more layers"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_with_its_cause(file, change, cause):
    with pytest.raises(labctl.InputError, match=cause):
        labctl.train(RECIPE | change, bench=file)


def test_a_layer_needs_an_iris(tmp_path):
    file = write_oam_bench(tmp_path)
    bench = json.loads(file.read_bytes())
    del bench["light_path"][bench["light_path"].index({"device": "layer2"}) - 1]
    file.write_text(json.dumps(bench), encoding="utf-8")
    with pytest.raises(labctl.InputError, match="put an `iris` just before 'layer2'"):
        labctl.train(RECIPE, bench=file)
