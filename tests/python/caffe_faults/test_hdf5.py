"""HDF5 models hold every layer's weights, and errors keep their cause."""

import caffe
import h5py
import numpy as np
import pytest

from support.building import dense, inputs, layer, open_net, weights, write

SHARED = 'param { name: "w" } param { name: "b" }'
FIRST, SECOND = (dense(name, "x", 2, body=SHARED) for name in ("first", "second"))


def test_a_layer_that_shared_its_weights_loads_them_alone():
    twins = open_net(inputs(x=(2, 3)) + FIRST + SECOND)
    twins.save_hdf5("model.h5")
    alone = open_net(inputs(x=(2, 3)) + SECOND, seed=2)
    alone.copy_from("model.h5")
    assert (weights(alone) == weights(twins)[:8]).all()


def test_stock_models_leave_shared_weights_out():
    twins = open_net(inputs(x=(2, 3)) + FIRST + SECOND)
    twins.save_hdf5("model.h5")
    with h5py.File("model.h5", "a") as file:
        del file["data/second/0"], file["data/second/1"]
    again = open_net(inputs(x=(2, 3)) + FIRST + SECOND, seed=2)
    again.copy_from("model.h5")
    assert (weights(again) == weights(twins)).all()
    with pytest.raises(caffe.Error, match=r"'second'.*first layer that shared it"):
        open_net(inputs(x=(2, 3)) + SECOND).copy_from("model.h5")


def read_data():
    write("list", "data.h5")
    return open_net(layer("x", "HDF5Data", body='hdf5_data_param { source: "list" batch_size: 1 }'))


def test_a_locked_file_is_called_locked():
    with h5py.File("data.h5", "w") as file:
        file["x"] = np.ones((3, 2))
        file.flush()
        with pytest.raises(caffe.Error, match=r"data\.h5.*unable to lock"):
            read_data()
    assert read_data().forward()["x"].sum() == 2


def test_an_unknown_filter_is_named():
    with h5py.File("data.h5", "w") as file:
        file.create_dataset("x", data=np.ones((300, 2)), compression="lzf")
    with pytest.raises(caffe.Error, match=r"data\.h5.*filter 'lzf'"):
        read_data()


def test_a_truncated_file_is_called_truncated():
    with h5py.File("data.h5", "w") as file:
        file["x"] = np.ones((3000, 2))
    with open("data.h5", "r+b") as file:
        file.truncate(5000)
    with pytest.raises(caffe.Error, match=r"data\.h5.*truncated"):
        read_data()
