"""A user's prototxt as a body between our input and our loss, with Dropout marking the noise."""

from typing import Any

from caffe.proto import caffe_pb2
from google.protobuf import text_format

from ..conversion import is_convertible
from ..errors import ShakeoutError
from ..files import StrPath
from ..graph import make_plain, read_net, rename

INPUT, OUTPUT = "body/input", "body/output"
ENDINGS = ("Accuracy", "Softmax", "ArgMax", "Silence")


def is_trained(layer: Any) -> bool:
    def applies(rule: Any) -> bool:
        return not rule.stage and rule.min_level <= 0 and rule.phase == caffe_pb2.TRAIN

    return (not layer.include or any(map(applies, layer.include))) and not any(
        map(applies, layer.exclude)
    )


def read_body(path: StrPath) -> str:
    layers = [layer for layer in read_net(path).layer if is_trained(layer)]
    sources = [layer for layer in layers if not layer.bottom and layer.type != "Parameter"]
    losses = [layer for layer in layers if layer.type.endswith("Loss")]
    if len(sources) != 1 or not sources[0].top:
        raise ShakeoutError(f"{path} must have one data or input layer, not {len(sources)}")
    if [layer.type for layer in losses] not in ([], ["SoftmaxWithLoss"]):
        raise ShakeoutError(f"{path} must have at most one loss, a SoftmaxWithLoss")
    body = [layer for layer in layers if layer not in sources + losses]
    while body and body[-1].type in ENDINGS:
        body.pop()
    body = [layer for layer in body if layer.type != "Accuracy"]
    if not any(is_convertible(layer) or layer.type == "Shakeout" for layer in body):
        raise ShakeoutError(f"{path} has no InnerProduct or Convolution layer")
    output = losses[0].bottom[0] if losses else body[-1].top[0]
    if output not in body[-1].top:
        raise ShakeoutError(f"{path}: the layer '{body[-1].name}' does not lead to the loss")

    has_noise = any(layer.type in ("Dropout", "Shakeout") for layer in body)
    last = [layer for layer in body if is_convertible(layer)][-1:]
    net = caffe_pb2.NetParameter()
    for layer in body:
        if layer.type == "Shakeout" or (not has_noise and layer in last):
            noisy = f"{layer.name}/noise"
            net.layer.add(name=noisy, type="Dropout", bottom=layer.bottom, top=[noisy])
            layer.bottom[:] = [noisy]
        make_plain(layer)
        del layer.include[:], layer.exclude[:]
        net.layer.append(layer)
    rename(net.layer, sources[0].top[0], INPUT)
    rename(net.layer, output, OUTPUT)
    return str(net)


def body_layers(body: str, bottom: str, top: str) -> Any:
    layers = text_format.Parse(body, caffe_pb2.NetParameter()).layer
    rename(layers, INPUT, bottom)
    rename(layers, OUTPUT, top)
    return layers
