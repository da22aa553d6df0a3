"""Gradients against finite differences of the net's own loss, for any wiring."""

import os

import caffe
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from support.building import GAUSSIAN, assert_close, inputs, layer, open_net
from support.catalogue import (
    CATALOGUE,
    RECURRENT,
    SHAPE,
    Entry,
    chain,
    constant,
    gradients,
    learnt,
    load,
    projection,
    step,
)

DIFFERENTIABLE = [entry for entry in CATALOGUE if entry.has_gradient]
ALIASES = [e for e in CATALOGUE if e.kind in ("Flatten", "LSTM", "Reshape", "RNN", "Split")]
START = learnt("p", SHAPE) + layer("x", "TanH", "p")


@pytest.fixture(autouse=True, params=["DEFAULT", "CAFFE"])
def _engine(request):
    caffe.set_engine(request.param)
    with caffe.log_to(os.devnull):
        yield


def loss_of(net):
    caffe.set_random_seed(2)
    return net._forward(0, len(net.layers) - 1)


def check(text):
    """Along one random direction through all the weights, after two passes."""
    net, random = load(text), np.random.default_rng(1)
    step(net)
    step(net)
    blobs = [b for each in net.layers if each.type != "BatchNorm" for b in each.blobs]
    moves = [(blob, blob.data.copy(), random.standard_normal(blob.shape)) for blob in blobs]
    slope = sum((blob.diff * direction).sum() for blob, _, direction in moves)
    size = np.sqrt(sum((blob.diff.astype(float) ** 2).sum() for blob in blobs))

    def loss_at(distance):
        for blob, start, direction in moves:
            blob.data[...] = start + distance * direction
        return loss_of(net)

    # A long step may cross a kink, and a short one drowns in rounding.
    estimates = [(loss_at(h) - loss_at(-h)) / (2 * h) for h in (1e-2, 3e-3, 1e-3, 3e-4, 1e-4)]
    error = min(abs(estimate - slope) for estimate in estimates)
    assert error < 1e-2 * size + 1e-4, f"{slope} against {estimates} in\n{text}"


def fitting_chain(entries, in_place):
    try:
        text, _ = chain(entries, in_place)
        step(load(text))
    except caffe.Error:
        return None
    return text


@pytest.mark.parametrize("entry", DIFFERENTIABLE, ids=lambda entry: entry.kind)
def test_every_layer_inside_random_nets(entry):
    random, checked = np.random.default_rng(DIFFERENTIABLE.index(entry)), 0
    while checked < 4:
        before, after = random.choice(DIFFERENTIABLE, 2)
        if text := fitting_chain([before, entry, after], random.random(3) < 0.5):
            check(text)
            checked += 1


@pytest.mark.parametrize("first", ALIASES, ids=lambda entry: entry.kind)
def test_layers_that_share_memory_in_a_row(first):
    texts = [fitting_chain([first, second], [False, False]) for second in ALIASES]
    assert any(texts)
    for text in filter(None, texts):
        check(text)


@settings(max_examples=40)
@given(st.lists(st.sampled_from(DIFFERENTIABLE), min_size=2, max_size=2))
def test_two_branches(entries):
    text = START
    for name, entry in zip("ab", entries, strict=True):
        text += entry.text(name, "x", name, SHAPE) + projection(name)
        assume(entry.kind != "Split" or entry.tops == 1)
    check(text)


@pytest.mark.parametrize("entry", DIFFERENTIABLE, ids=lambda entry: entry.kind)
@pytest.mark.parametrize("is_blocked", [False, True])
def test_a_branch_that_sends_no_gradient_adds_none(entry, is_blocked):
    """It is outside the loss, or has propagate_down: false."""
    main = START + projection("x")
    flags = ["false"] * (1 + len(entry.others(SHAPE)))
    body = f"{entry.body} propagate_down: [{', '.join(flags)}]" if is_blocked else entry.body
    branch = Entry(entry.kind, body, entry.others, entry.tops).text("b", "x", "b", SHAPE)
    alone, branched = load(main), load(main + branch + (projection("b") if is_blocked else ""))
    for net in (alone, branched, branched):
        step(net)
    assert_close(gradients(branched)["p/0"], gradients(alone)["p/0"])


@pytest.mark.parametrize(
    "text",
    [
        layer("relu", "TanH", "x", "loss_weight: 0.5", "x"),
        layer("tanh", "TanH", "x", tops="x") + layer("flat", "Flatten", "x", "loss_weight: 2"),
        learnt("t", SHAPE) + layer("cost", "EuclideanLoss", "x t") + projection("cost"),
        learnt("t", SHAPE)
        + layer("cost", "EuclideanLoss", "x t", "loss_weight: 0.3")
        + projection("cost"),
        layer("halves", "Slice", "x", "slice_param { axis: 0 } loss_weight: [1, 2]", "a b")
        + projection("a"),
    ],
    ids=["in place", "on an alias", "implied and used", "given and used", "two tops"],
)
def test_loss_weights(text):
    check(START + text)


def test_loss_weights_follow_a_reshape():
    net = open_net(inputs(x=(1, 2)) + layer("y", "Power", "x", "loss_weight: 3"))
    net.blobs["x"].reshape(4, 2)
    net.blobs["x"].data[...] = 1
    assert loss_of(net) == 24
    assert (net.backward()["x"] == 3).all()


@pytest.mark.parametrize(
    "text",
    [
        learnt("a", (4, 3))
        + learnt("b", (4, 3))
        + constant("same", (4,))
        + layer("cost", "ContrastiveLoss", "a b same"),
        learnt("a", (4, 3))
        + layer("shares", "Softmax", "a")
        + constant("label", (4,))
        + layer("cost", "MultinomialLogisticLoss", "shares label"),
        constant("i", (5,))
        + layer("x", "Embed", "i", f"embed_param {{ input_dim: 3 num_output: 4 {GAUSSIAN} }}")
        + projection("x"),
        learnt("c", (1, 2, 3))
        + learnt("gates", (1, 2, 12))
        + constant("go", (1, 2))
        + layer("unit", "LSTMUnit", "c gates go", tops="c h")
        + projection("c")
        + projection("h"),
    ],
    ids=["ContrastiveLoss", "MultinomialLogisticLoss", "Embed", "LSTMUnit"],
)
def test_layers_with_special_inputs(text):
    check(text)


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize(("kind", "states"), [("RNN", "h"), ("LSTM", "h c")])
def test_a_recurrent_layers_exposed_state(kind, states, steps):
    first, last = ([f"{state}{end}" for state in states.split()] for end in ("0", "T"))
    text = learnt("x", (steps, 2, 3)) + constant("go", (steps, 2))
    text += "".join(learnt(name, (1, 2, 4)) for name in first)
    body = RECURRENT.replace("{", "{ expose_hidden: true", 1)
    text += layer("y", kind, " ".join(["x go", *first]), body, " ".join(["y", *last]))
    check(text + "".join(map(projection, ["y", *last])))


@pytest.mark.parametrize("entry", DIFFERENTIABLE, ids=lambda entry: entry.kind)
@pytest.mark.parametrize("in_place", [False, True])
def test_a_second_backward_pass_adds_the_same_gradient(entry, in_place):
    net = load(fitting_chain([entry], [in_place]) or fitting_chain([entry], [False]))
    step(net)
    once = gradients(net)
    net.backward()
    for name, twice in gradients(net).items():
        assert_close(twice, 2 * once[name], what=name)
