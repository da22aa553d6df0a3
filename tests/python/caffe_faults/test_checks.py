"""Labels, ratios, sizes and wiring from a user's net."""

import os
import resource

import caffe
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.building import convolution, dense, inputs, layer, open_net, run, write

READERS = {
    "SoftmaxWithLoss": ("x label", ""),
    "Accuracy": ("x label", ""),
    "HingeLoss": ("x label", ""),
    "MultinomialLogisticLoss": ("x label", ""),
    "InfogainLoss": ("x label gains", ""),
    "ContrastiveLoss": ("x x label", ""),
    "Embed": ("label", "embed_param { input_dim: 3 num_output: 2 }"),
    "BatchReindex": ("x label", ""),
}


@pytest.mark.parametrize("label", [3, -1, 0.5, np.nan, 1e20])
@pytest.mark.parametrize("kind", READERS)
def test_bad_label_is_an_error_in_every_layer_that_reads_it(kind, label):
    net = open_net(
        inputs(x=(2, 3), label=(2,), gains=(3, 3)) + layer("reader", kind, *READERS[kind])
    )
    net.blobs["label"].data[1] = 1
    net.forward()
    net.blobs["label"].data[1] = label
    with pytest.raises(caffe.Error, match=r"'reader'.*(label|[iI]ndex)"):
        net.forward()


def test_ignored_label_passes_and_a_target_must_be_a_probability():
    text = inputs(x=(2,), t=(2,)) + layer(
        "loss", "SigmoidCrossEntropyLoss", "x t", "loss_param { ignore_label: -1 }"
    )
    net = open_net(text)
    assert net.forward(x=np.zeros(2), t=np.array([-1, 0.3]))["loss"] == pytest.approx(np.log(2) / 2)
    with pytest.raises(caffe.Error, match="label 255"):
        net.forward(x=np.zeros(2), t=np.array([255, 0]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (layer("y", "Dropout", "x", "dropout_param { dropout_ratio: 1 }"), "dropout_ratio"),
        (layer("y", "Dropout", "x", "dropout_param { dropout_ratio: 50 }"), "dropout_ratio"),
        (dense("y", "x", 0), "num_output"),
        (dense("y", "x", 2, body="blobs { shape { dim: 1 } data: 1 }"), "weight blobs"),
        (convolution("y", "x", 2, "kernel_size: 5 stride: 3"), "does not fit"),
        (convolution("y", "x", 2, "kernel_size: 1 group: 0"), "group"),
        (convolution("y", "x", 2, "kernel_size: 1 stride_h: 1"), "stride"),
        (convolution("y", "x", 2, "kernel_size: 1 dilation: 0"), "dilation"),
        (convolution("y", "x", 3).replace('top: "y"', 'top: "x"'), "in place"),
        (
            layer("y", "Pooling", "x", "pooling_param { ceil_mode: true round_mode: FLOOR }"),
            "agree",
        ),
        (layer("y", "Pooling", "x", "pooling_param { kernel_size: 2 stride: 0 }"), "stride"),
        (layer("y", "Pooling", "x", "pooling_param { kernel_size: 9 }"), "does not fit"),
        (layer("y", "Input", body="input_param { shape { dim: 4294967297 } }"), r"2\^31"),
        (layer("y", "Input", body="input_param { shape { dim: [65536, 65536] } }"), r"2\^31"),
        (inputs(e=(0, 3)) + layer("y", "Softmax", "e"), "empty"),
        (layer("y", "Nonesuch", "x"), "Unknown layer type"),
    ],
)
def test_bad_net_is_refused_with_its_file_layer_and_cause(text, message):
    with pytest.raises(caffe.Error, match=f"net.prototxt.*'y'.*{message}"):
        open_net(inputs(x=(2, 2, 4, 4)) + text)


def test_refused_reshape_leaves_the_blob_as_it_was():
    blob = open_net(inputs(x=(2, 3))).blobs["x"]
    with pytest.raises(caffe.Error):
        blob.reshape(70_000, 70_000)
    assert blob.shape == blob.data.shape == (2, 3)


def test_contrastive_loss_follows_a_growing_batch():
    net = open_net(
        inputs(a=(1, 2), b=(1, 2), same=(1,)) + layer("loss", "ContrastiveLoss", "a b same")
    )
    given_inputs = {"a": np.ones((500, 2)), "b": np.zeros((500, 2)), "same": np.ones(500)}
    for name, values in given_inputs.items():
        net.blobs[name].reshape(*values.shape)
    assert net.forward(**given_inputs)["loss"] == 1


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan maps terabytes")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (inputs(x=(1, 40_000)) + dense("y", "x", 50_000), "out of memory"),
        (
            layer("y", "Parameter", body="blobs { shape { dim: 2000000000 } data: 1 }"),
            "holds 1 values",
        ),
        ("layer { " * 200_000, "net.prototxt:1"),
        ("unknown " + "{ a " * 200_000, "net.prototxt:1"),
        (None, "limit of 64 MiB"),
    ],
    ids=["weights", "stored blob", "nested layers", "nested fields", "file"],
)
def test_absurd_input_is_refused_under_a_cap(text, message):
    path = write("net.prototxt", text or "")
    if text is None:
        os.truncate(path, 5 << 30)
    assert message in run(
        "caffe", "time", "-model", path, fails=True, preexec_fn=cap_memory_and_time
    )


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


NUMBERS = st.sampled_from([0, 1, 1, 2, 2, 3, 7, -1, -2, 2**31 - 1, 2**32 - 1])
FIELDS = {
    "ArgMax": ("argmax", "top_k axis"),
    "Accuracy": ("accuracy", "top_k axis"),
    "BatchNorm": ("batch_norm", "eps"),
    "BatchReindex": ("relu", "negative_slope"),
    "Bias": ("bias", "axis num_axes"),
    "Concat": ("concat", "axis concat_dim"),
    "ContrastiveLoss": ("contrastive_loss", "margin"),
    "Convolution": ("convolution", "num_output kernel_size stride pad dilation group axis"),
    "Crop": ("crop", "axis offset"),
    "Deconvolution": ("convolution", "num_output kernel_size stride pad dilation group axis"),
    "Eltwise": ("eltwise", "coeff"),
    "EuclideanLoss": ("loss", "ignore_label"),
    "Filter": ("relu", "negative_slope"),
    "Flatten": ("flatten", "axis end_axis"),
    "HingeLoss": ("loss", "ignore_label"),
    "Im2col": ("convolution", "kernel_size stride pad dilation axis"),
    "InnerProduct": ("inner_product", "num_output axis"),
    "LRN": ("lrn", "local_size"),
    "MVN": ("mvn", "eps"),
    "MultinomialLogisticLoss": ("loss", "ignore_label"),
    "Pooling": ("pooling", "kernel_size stride pad"),
    "PReLU": ("relu", "negative_slope"),
    "Reduction": ("reduction", "axis"),
    "Reshape": ("reshape", "axis num_axes"),
    "Scale": ("scale", "axis num_axes"),
    "Slice": ("slice", "axis slice_point slice_dim"),
    "Softmax": ("softmax", "axis"),
    "SoftmaxWithLoss": ("softmax", "axis"),
    "SPP": ("spp", "pyramid_height"),
    "Tile": ("tile", "axis tiles"),
}
shapes = st.lists(st.sampled_from([1, 1, 2, 3, 3, 5, 0]), max_size=5)


@pytest.mark.parametrize("kind", FIELDS)
@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "150")))
@given(data=st.data())
def test_any_sizes_give_a_result_or_an_error_that_names_the_layer(kind, data):
    """A crash ends the test process; under the sanitizers, so does any stray access."""
    message, names = FIELDS[kind]
    required = {"num_output", "kernel_size", "tiles", "pyramid_height"}
    fields = [
        f"{name}: {data.draw(st.integers(0, 3) if name in ('num_output', 'tiles') else NUMBERS)}"
        for name in names.split()
        if name in required or data.draw(st.booleans())
    ]
    first = data.draw(shapes)
    others = [
        data.draw(st.one_of(st.just(first), st.just(first[:1]), shapes))
        for _ in range(data.draw(st.integers(0, 2)))
    ]
    bottoms = {f"x{index}": shape for index, shape in enumerate([first, *others])}
    tops = data.draw(st.sampled_from(["y", "y", "y z"]))
    caffe.set_engine(data.draw(st.sampled_from(["DEFAULT", "CAFFE"])))
    body = f"{message}_param {{ {' '.join(fields)} }}"
    outcome = "ran"
    try:
        with caffe.log_to(os.devnull):
            net = open_net(inputs(**bottoms) + layer("y", kind, " ".join(bottoms), body, tops))
            net.forward()
            net.backward()
    except caffe.Error as error:
        outcome = str(error)
    assert outcome == "ran" or "layer 'y'" in outcome or "net.prototxt:" in outcome
