"""A trained net as files that need no patched Caffe."""

import os
import tempfile
from pathlib import Path
from typing import Any

import caffe
import numpy as np
from caffe.proto import caffe_pb2

from ..errors import ShakeoutError
from ..files import StrPath, write_new_files
from ..nets.graph import make_plain, read_net
from ..record import RECORD_FILE, read_record


def export(net: StrPath, weights: StrPath, out: StrPath, *, overwrite: bool = False) -> list[Path]:
    """To OUT.onnx, or to OUT.prototxt with OUT.caffemodel beside it. Returns the files written."""
    path = Path(out)
    if path.suffix.lower() not in (".onnx", ".prototxt"):
        raise ShakeoutError(f"--out must end in .onnx or .prototxt, not '{path.name}'")
    message = stock_form(read_net(net))
    contents: dict[Path, str | bytes]
    if path.suffix.lower() == ".onnx":
        from .onnx_graph import check_supported, to_onnx  # onnx is slow to import.

        check_supported(message)
        model = to_onnx(*trained_layers(net, weights), class_names(Path(weights).parent))
        contents = {path: model.SerializeToString()}
    else:
        saved = stock_form(trained_layers(net, weights)[1])
        contents = {path: str(message), path.with_suffix(".caffemodel"): saved.SerializeToString()}
    write_new_files(contents, overwrite)
    return list(contents)


def stock_form(net: Any) -> Any:
    for layer in net.layer:
        make_plain(layer)
        if layer.HasField("data_param"):
            layer.data_param.ClearField("shuffle")
            layer.data_param.ClearField("shuffle_seed")
    return net


def trained_layers(net: StrPath, weights: StrPath) -> tuple[Any, Any]:
    """The running net in its TEST phase, and its saved form. Every layer must get its weights."""
    given = {layer.name for layer in read_net(net).layer if layer.blobs}
    with caffe.log_to(os.devnull), tempfile.TemporaryDirectory() as folder:
        running = caffe.Net(net, caffe.TEST)
        for name in running.params.keys() - given:
            for blob in running.params[name]:
                blob.data[...] = np.nan
        running.copy_from(weights)
        for name, blobs in running.params.items():
            if any(np.isnan(blob.data).any() for blob in blobs):
                raise ShakeoutError(f"{weights} has no usable weights for the layer '{name}'")
        running.save(Path(folder, "model"))
        return running, caffe_pb2.NetParameter.FromString(Path(folder, "model").read_bytes())


def class_names(run: Path) -> dict[str, tuple[str, ...]]:
    """What a model's users need to know, if the weights lie in a run's folder."""
    if not (run / RECORD_FILE).is_file():
        return {}
    data = read_record(run).spec.data
    return {"classes": data.classes} | ({"columns": data.columns} if data.columns else {})
