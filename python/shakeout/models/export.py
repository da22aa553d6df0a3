"""A trained net as files that need no patched Caffe."""

import os
import tempfile
from pathlib import Path
from typing import Any

import caffe
import numpy as np
from caffe.proto import caffe_pb2

from ..data.encoding import Encoding
from ..description import DataSpec
from ..errors import ShakeoutError
from ..files import StrPath, write_new_files
from ..graph import make_plain, read_net
from ..record import DEPLOY_FILE, ENCODING_FILE, RECORD_FILE, WEIGHTS_FILE, read_record
from ..stored import read


def export(
    net: StrPath,
    weights: StrPath | None = None,
    out: StrPath | None = None,
    *,
    overwrite: bool = False,
) -> list[Path]:
    """A run's folder, or a net and its weights, to OUT.onnx; or to OUT.prototxt, with
    OUT.caffemodel beside it. Returns the files written.

    From the folder of a table's run, the ONNX model takes the table's columns.
    """
    is_run = Path(net).is_dir()
    if is_run and (weights is None) != (out is None):
        if read_record(net).weights_file is None:
            raise ShakeoutError(f"{net} has no weights")
        net, weights, out = Path(net, DEPLOY_FILE), Path(net, WEIGHTS_FILE), out or weights
    elif is_run or weights is None:
        raise ShakeoutError("give a run's folder, or else a prototxt and its weights")
    if out is None:
        raise ShakeoutError("name the file to write with --out")
    path, run = Path(out), Path(weights).parent
    data = read_record(run).spec.data if (run / RECORD_FILE).is_file() else None
    is_its_net = data and data.is_table and Path(net).resolve() == (run / DEPLOY_FILE).resolve()
    encoding = read(Encoding, run / ENCODING_FILE) if is_its_net else None
    if path.suffix.lower() not in (".onnx", ".prototxt"):
        raise ShakeoutError(f"--out must end in .onnx or .prototxt, not '{path.name}'")
    message = stock_form(read_net(net))
    contents: dict[Path, str | bytes]
    if path.suffix.lower() == ".onnx":
        # onnx is slow to import.
        from .onnx_columns import add_columns
        from .onnx_graph import Graph, check_supported, to_onnx

        check_supported(message)
        running, saved = trained_layers(net, weights)
        graph = Graph(running)
        if data and encoding and (is_run or not encoding.changes_nothing):
            graph.value_of["data"] = add_columns(graph, encoding, data)
        contents = {path: to_onnx(graph, saved, names_in(data)).SerializeToString()}
    else:
        saved = stock_form(trained_layers(net, weights)[1])
        contents = {path: str(message), path.with_suffix(".caffemodel"): saved.SerializeToString()}
        if encoding and not encoding.changes_nothing:
            contents[path.with_suffix(".encoding.json")] = (run / ENCODING_FILE).read_bytes()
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


def names_in(data: DataSpec | None) -> dict[str, tuple[str, ...]]:
    """What a model's users need to know, if the weights lie in a run's folder."""
    names = {"classes": data.classes, "columns": data.columns} if data else {}
    return {kind: each for kind, each in names.items() if each}
