import caffe
import numpy as np
import pytest

from shakeout import ShakeoutError, convert
from shakeout.graph import read_net
from support.building import BUILD, convolution, dense, inputs, layer, open_net, run, write

MODELS = BUILD / "pristine/models"
X = inputs(x=(2, 2, 4, 4))
RATIO = "dropout_param { dropout_ratio: 0.3 }"


def noise_of(path):
    layers = read_net(path).layer
    return {
        each.name: pytest.approx(each.shakeout_param.dropout_ratio)
        for each in layers
        if each.type == "Shakeout"
    }


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("bvlc_alexnet/deploy", {"fc7": 0.5, "fc8": 0.5}),
        ("bvlc_reference_caffenet/train_val", {"fc7": 0.5, "fc8": 0.5}),
        (
            "bvlc_googlenet/train_val",
            {"loss1/classifier": 0.7, "loss2/classifier": 0.7, "loss3/classifier": 0.4},
        ),
    ],
)
def test_caffes_own_models(model, expected):
    conversion = convert(MODELS / f"{model}.prototxt", "new.prototxt")
    assert noise_of("new.prototxt") == expected
    assert (len(conversion.changed), conversion.left) == (len(expected), [])


def test_old_v1_file():
    write(
        "old.prototxt",
        """input: "x" input_dim: [1, 1, 2, 2]
        layers { name: "d" type: DROPOUT bottom: "x" top: "d" dropout_param { dropout_ratio: 0.2 } }
        layers { name: "y" type: INNER_PRODUCT bottom: "d" top: "y" blobs_lr: 1
                 inner_product_param { num_output: 2 } }""",
    )
    assert "'d' became Shakeout on 'y'" in run(
        "shakeout", "convert", "old.prototxt", "--out", "new.prototxt"
    )
    assert [each.type for each in caffe.Net("new.prototxt", caffe.TRAIN).layers] == [
        "Input",
        "Shakeout",
    ]


def test_trained_weights_give_the_same_test_output_and_what_stays_is_explained():
    text = (
        X
        + convolution("a", "x", 3)
        + layer("first", "Dropout", "a", RATIO)
        + convolution("b", "first", 3)
        + convolution("c", "first", 3, kind="Deconvolution")
        + layer("sum", "Eltwise", "b c")
        + layer("second", "Dropout", "sum", tops="sum")
        + layer("pool", "Pooling", "sum", "pooling_param { kernel_size: 2 }")
        + layer("third", "Dropout", "pool", tops="pool")
        + layer("flat", "Flatten", "pool")
        + dense("y", "flat", 2)
    )
    original = open_net(text, caffe.TEST)
    original.save("model")
    conversion = convert("net.prototxt", "new.prototxt")
    assert noise_of("new.prototxt") == {"b": 0.3, "c": 0.3, "y": 0.5}
    assert len(conversion.left) == 1
    assert "'second' stays: it feeds 'pool' (Pooling)" in conversion.left[0]
    x = np.random.default_rng(0).standard_normal((2, 2, 4, 4))
    converted = caffe.Net("new.prototxt", caffe.TEST, weights="model")
    assert (converted.forward(x=x)["y"] == original.forward(x=x)["y"]).all()


def test_named_layers_alone_are_converted():
    write(
        "net", X + dense("a", "x", 3) + layer("d", "Dropout", "a", RATIO, "a") + dense("b", "a", 3)
    )
    assert "not named" in convert("net", "first", layers=["a"], tau=0.1).left[0]
    assert noise_of("first") == {"a": 0.1}
    convert("net", "second", layers=["b"])
    assert noise_of("second") == {"b": 0.3}
    with pytest.raises(ShakeoutError, match="'d' is not one of"):
        convert("net", "third", layers=["d"])
    with pytest.raises(ShakeoutError, match="--overwrite"):
        convert("net", "net")
    with pytest.raises(ShakeoutError, match="no Dropout"):
        convert("second", "third")
