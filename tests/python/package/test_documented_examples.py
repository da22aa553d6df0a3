import os
import re
import subprocess
import sys
from pathlib import Path

from support.building import REPOSITORY, run


def test_tutorial_runs_as_written():
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (REPOSITORY / "docs/tutorial.md").read_text(), re.DOTALL
    )
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, code in blocks:
        program = ["bash", "-e"] if language == "sh" else [sys.executable]
        done = subprocess.run(
            [*program, "-c", code], env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == Path("predictions.csv").read_text().splitlines()[1].split(",")[1]


def test_pycaffe_example_learns():
    printed = run("python", REPOSITORY / "examples/drive_a_solver.py")
    assert float(re.findall(r"validation error (\S+)%", printed)[-1]) < 15
