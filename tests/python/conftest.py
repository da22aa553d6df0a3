import os

# Before caffe is imported. Two threads exercise the parallel code on any machine, and they must
# not spin while the other test processes need the cores.
os.environ.update(OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive")

import caffe
import pytest
from hypothesis import HealthCheck, settings

from support.devices import has_gpu

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "gpu"], default="cpu", help="Caffe's mode")


def pytest_runtest_setup(item):
    if item.config.getoption("device") == "gpu":
        if item.get_closest_marker("cpu"):
            pytest.skip("about the CPU alone")
        caffe.set_mode_gpu()
    elif item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    """With a data folder named, nothing is downloaded."""
    os.environ["SHAKEOUT_DATA"] = str(tmp_path_factory.mktemp("data"))
    os.environ["SHAKEOUT_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.update(GLOG_log_dir=str(tmp_path_factory.mktemp("logs")))


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    caffe.set_mode_cpu()
    caffe.set_engine("DEFAULT")
    caffe.set_num_threads(2)
