"""The form of the log's lines and `shakeout log`, with upstream's parse_log.py as the oracle."""

import csv
import re
from datetime import datetime, timedelta
from pathlib import Path

import caffe
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shakeout import ShakeoutError
from shakeout.report.caffe_log import read_logs
from shakeout.report.log_figures import log_png, panels_of
from support.building import (
    BUILD,
    classifier,
    data_layer,
    layer,
    make_lmdb,
    run,
    run_python,
    solver_file,
    write,
)

LINE_START = re.compile(r"[IWE]\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \w+\.[ch]pp:\d+\] ")
START = datetime(2016, 5, 4, 12)


@pytest.fixture
def parse_log(monkeypatch):
    folder = BUILD / "pristine/tools/extra"
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.syspath_prepend(folder)
    # Its reading half. The other is Python 2.
    source = (folder / "parse_log.py").read_text().partition("def save_csv_files")[0]
    names = {}
    exec(source.replace("re.compile('", "re.compile(r'"), names)
    return names["parse_log"]


@pytest.fixture
def solver(monkeypatch):
    monkeypatch.delenv("GLOG_minloglevel", raising=False)
    net = classifier(data_layer(make_lmdb())) + layer("accuracy", "Accuracy", "scores label")
    return solver_file(net, display=2, test_iter=2, test_interval=4, max_iter=12, snapshot=4)


def table(*logs):
    return list(csv.DictReader(read_logs(map(Path, logs)).csv().splitlines()))


def column(rows, name):
    return [row[name] for row in rows]


def log_of(*messages, path="a.log", start=START, step=timedelta(seconds=1), date="%m%d"):
    lines = (
        f"I{start + index * step:{date} %H:%M:%S.%f}  4321 solver.cpp:218] {message}\n"
        for index, message in enumerate(messages)
    )
    return write(path, "".join(lines))


def losses(iterations, loss):
    return [f"Iteration {i} (9.5 iter/s, 1s/10 iters), loss = {loss}" for i in iterations]


@pytest.mark.parametrize("way", ["tool", "pycaffe", "log_to"])
def test_upstreams_parser_and_ours_read_the_same_values(way, solver, parse_log):
    solve = f"caffe.get_solver('{solver}').solve()"
    if way == "tool":
        write("a.log", run("caffe", "train", "-solver", solver))
    elif way == "pycaffe":
        write("a.log", run_python(f"import caffe; {solve}"))
    else:
        run_python(f"import caffe\nwith caffe.log_to('a.log'): {solve}")
    lines = [line for line in Path("a.log").read_text().splitlines() if "pp:" in line]
    assert all(map(LINE_START.match, lines))
    train, test = parse_log("a.log")
    assert [column(rows, "NumIters") for rows in (train, test)] == [
        [*range(0, 12, 2)],
        [0, 4, 8, 12],
    ]
    ours = {int(row["iteration"]): row for row in table("a.log")}
    for net, rows in (("train", train), ("test", test)):
        for theirs in rows:
            for name in ("loss", "accuracy"):
                assert float(ours[theirs["NumIters"]][f"{net}/{name}"]) == theirs[name]
    assert {ours[row["NumIters"]]["learning_rate"] for row in train} == {"0.02"}


def test_log_to_writes_the_local_time():
    before = datetime.now()
    with caffe.log_to("a.log"):
        caffe.log("text")
    logged = datetime.strptime(
        f"{before.year}{Path('a.log').read_text()[:21]}", "%YI%m%d %H:%M:%S.%f"
    )
    assert before <= logged <= datetime.now()


def test_a_resumed_training_reads_as_the_whole_one(solver):
    whole = write("whole.log", run("caffe", "train", "-solver", solver))
    resumed = run("caffe", "train", "-solver", solver, "-snapshot", "run_iter_8.solverstate")
    assert "went back before them: 2" in run(
        "shakeout", "log", whole, write("resumed.log", resumed)
    )
    rows = list(csv.DictReader(Path("whole.log.csv").read_text().splitlines()))
    assert [row | {"seconds": 0} for row in rows] == [row | {"seconds": 0} for row in table(whole)]
    with Image.open("whole.log.png") as plot:
        assert len(plot.getcolors(1 << 16)) > 100


def test_the_command_replaces_no_other_file():
    log = log_of(*losses([0, 10], 1), path="log.csv")
    for arguments, message in (
        (("--out", log, "--overwrite"), "one of the logs"),
        (("--out", write("mine.csv", "mine")), "--overwrite"),
        (("--out", "plot.png"), "must end in .csv"),
    ):
        assert message in run("shakeout", "log", log, *arguments, fails=True)
    assert sorted(path.name for path in Path().iterdir()) == ["log.csv", "mine.csv"]


def test_every_test_net_and_every_value_has_a_column():
    log = log_of(
        "Solving net",
        "Iteration 0, Testing net (#0)",
        "Test loss: 2",
        "    Test net output #0: top 1 = 0.5",
        "    Test net output #1: class = 0.25",
        "    Test net output #2: class = nan (no examples)",
        "Iteration 0, Testing net (#1)",
        "    Test net output #0: =cmd,$x_$ = -1e-05 (* 2 = -2e-05 loss)",
        "Iteration 0, loss = -nan(ind)",
        "    Train net output #0: loss = -inf (* 1 = -inf loss)",
        "Iteration 0, lr = 0.1, m = 0.9",
        "MultiStep Status: Iteration 5, step = 1",
        "Iteration 10, Testing net",
        "Test score #0: 0.75",
    )
    first, second = ({name: cell for name, cell in row.items() if cell} for row in table(log))
    assert first == {
        **{"run": "1", "iteration": "0", "seconds": "1.000", "learning_rate": "0.1"},
        **{"loss": "nan", "train/loss": "-inf", "test_loss": "2", "test/top 1": "0.5"},
        **{"test/class[0]": "0.25", "test/class[1]": "nan", "test1/=cmd,$x_$": "-1e-05"},
    }
    assert second == {"run": "1", "iteration": "10", "seconds": "12.000", "test/score #0": "0.75"}
    history = read_logs([log])
    assert [*panels_of(history)] == [
        "loss",
        "top 1",
        "class",
        "score #0",
        "=cmd,$x_$",
        "learning rate",
    ]
    assert log_png("$x_$", history).startswith(b"\x89PNG")


@pytest.mark.parametrize("marker", [["Solving net"], []])
def test_a_resume_replaces_later_rows_and_a_fresh_start_is_another_run(marker):
    first = log_of(*marker, *losses([0, 10, 20, 30], 1))
    later = [*marker, *losses([15, 25], 2), *marker, *losses([0, 10], 3)]
    rows = table(first, log_of(*later, path="b.log", start=START + timedelta(days=3)))
    assert column(rows, "iteration") == ["0", "10", "15", "25", "0", "10"]
    assert column(rows, "loss") == list("112233")
    assert column(rows, "run") == list("111122")
    expected = [1, 2, 3, 4, 1, 2] if marker else [0, 1, 1, 2, 0, 1]
    assert list(map(float, column(rows, "seconds"))) == expected


@given(
    st.sampled_from([(2015, 12, 30), (2016, 2, 27), (2017, 2, 27), (2016, 12, 31), (2020, 2, 29)]),
    st.integers(1, 86400),
    st.sampled_from(["%m%d", "%Y%m%d"]),
)
def test_seconds_cross_days_and_years(day, step, date):
    log = log_of(*losses(range(6), 1), start=datetime(*day, 23), step=timedelta(0, step), date=date)
    assert column(table(log), "seconds") == [f"{step * index}.000" for index in range(6)]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"),
        lambda text: text.replace("\n", "\r").rstrip(),
        lambda text: re.sub(r"(?m)^I(.*)", "node 3: \x1b[0;32mI\\1\x1b[m", text),
        lambda text: text + "I0504 12:00:09.000000  4321 solver.cpp:218] Iteration 9, loss = 1e-",
    ],
)
def test_logs_as_they_are_saved(resave):
    clean = log_of(*losses([0, 5], 0.5), "Iteration 5, lr = 0.1")
    assert table(write("b.log", resave(clean.read_text()))) == table(clean)


def test_what_is_no_training_log_is_refused():
    with pytest.raises(ShakeoutError, match=r"a.log:2: '0,5' is not a number"):
        table(log_of("Solving net", "Iteration 0, loss = 0,5"))
    with pytest.raises(ShakeoutError, match=r"b.log has no losses"):
        table(log_of(*losses([0], 1)), log_of("Batch 0, loss = 1", path="b.log"))
