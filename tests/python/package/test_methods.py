"""What every regulariser owes, and that a new one is one file."""

import subprocess
import sys
from pathlib import Path

import pandas
import pytest

from shakeout import describe_run
from shakeout.data import dataset_of
from shakeout.description import RunSpec
from shakeout.methods import METHODS
from shakeout.training.fitting import fit_in_memory
from support.building import weights, write
from support.tables import flowers, write_table


def fitted(method, **settings):
    spec = describe_run(None, method, data=flowers(), widths=16, iterations=200, settings=settings)
    assert RunSpec.model_validate_json(spec.model_dump_json()) == spec
    return fit_in_memory(spec, dataset_of(spec.data))


@pytest.mark.parametrize("method", METHODS)
def test_method_learns_repeats_and_obeys_each_setting(method):
    usual = fitted(method)
    assert usual.record.test_error < 15
    assert (weights(fitted(method).model.net) == weights(usual.model.net)).all()
    for name, value in usual.record.spec.regulariser.values.items():
        assert (
            weights(fitted(method, **{name: value * 2}).model.net) != weights(usual.model.net)
        ).any()


NEW_METHOD = """
from ._base import Method, Setting


class Clipping(Method):
    def adjust_solver(self, solver, values, decay):
        solver.clip_gradients = values["norm"]


NORM = Setting("norm", 1, centre=lambda scale: 1)
METHOD = Clipping("clipping", "clipping", settings=(NORM,))
"""
# Stands in for copying the file into the package, which other tests are using.
WITH_THE_FILE = """
import pkgutil

listed = pkgutil.iter_modules
def with_ours(path=None, prefix=""):
    if path and path[0].endswith("methods"):
        path.append({folder!r})
    return listed(path, prefix)
pkgutil.iter_modules = with_ours
"""


def test_new_regulariser_is_one_file(monkeypatch, tmp_path):
    write("new/clipping.py", NEW_METHOD)
    write("site/sitecustomize.py", WITH_THE_FILE.format(folder=str(tmp_path / "new")))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    words = ["--data", write_table(), "--methods", "clipping", "--widths", "8", "--seeds", "2"]
    printed = subprocess.check_output(
        [
            Path(sys.executable).with_name("shakeout"),
            "compare",
            *words,
            "--size",
            "54",
            "--out",
            ".",
        ],
        text=True,
    )
    (settings,) = pandas.read_csv("summary.csv")["settings"]
    assert f"--set {settings.replace(' ', '')}" in printed
    solvers = {
        path.read_text().split("clip_gradients")[1][:6] for path in Path("runs").glob("*/solver.*")
    }
    assert len(solvers) >= 3
