import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shakeout import ShakeoutError, load_dataset
from support.building import run, write
from support.tables import CLASSES, flowers, table_text, write_table

SAVED_FORMS = {
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+(e-\d+)?)", r'"\1,\2"', text),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title rows": lambda text: 'Survey "2026,,,\n\nexported; by hand\n' + text,
    "empty rows": lambda text: text.replace("\n", "\n,,,\n\n", 5) + "\n\n",
    "padding": lambda text: text.replace(",", " , ").replace("\n", " \n"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "capitals": lambda text: text.replace("label", "LABEL"),
    "a title like the label": lambda text: "Label\n" + text,
    "reversed rows": lambda text: "\n".join([text.split()[0], *text.split()[:0:-1]]),
}


def all_rows(dataset):
    parts = (dataset.train, dataset.validation, dataset.test)
    return sorted(
        (*values.ravel().astype(np.float32).tolist(), dataset.spec.classes[label])
        for part in parts
        for values, label in zip(part.images, part.labels, strict=True)
    )


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_table_as_people_save_it(form):
    dataset = load_dataset(write("saved.CSV", SAVED_FORMS[form](table_text())))
    features, labels = flowers()
    expected = zip(features.astype(np.float32).tolist(), labels, strict=True)
    assert all_rows(dataset) == sorted((*row, label) for row, label in expected)
    assert dataset.spec.columns == ("length", "mass", "hue")
    np.testing.assert_allclose(dataset.test.images, load_dataset(write_table()).test.images)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,small,9o00,3", "line 92, column 'mass': '9o00' is not a plain number"),
        ("1,small,$9000,3", "line 92, column 'mass'"),
        ("1,small,inf,3", "line 92, column 'mass'"),
        ('1,small,"1,234",3', "line 92.*thousands"),
        ('1,small,"1,5",3', "line 92.*'1,5'"),
        ("1,small,2,3,4", "line 92"),
        ("1,tiny,2,3", "class 'tiny' has 1"),
        ("1,Small,2,3", "'Small' and 'small'"),
    ],
)
def test_unusable_row_is_named(row, cause):
    with pytest.raises(ShakeoutError, match=f"t.csv.*{cause}"):
        load_dataset(write("t.csv", table_text() + row))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table_text().replace("label", "kind"), "no column named 'label'.*--label"),
        (table_text().replace("mass", "length"), "several columns named 'length'"),
        (table_text().replace("length", ""), "column 1 has no name"),
        ("a,label\n", "no rows"),
        ("a;label\n300,7;x\n4.085,2;y\n", "line 3.*'4.085,2'"),
        ("a,label\n" + "1,x\n" * 9, "only the class 'x'"),
        ("a;b;label\n" + "950;1,5;x\n1.200;2,5;y\n" * 9, "line 3.*'1.200'.*thousands"),
        ("a,label\n" + "".join(f"{n * n} kg,{n % 2}\n" for n in range(40)), "line 2.*'0 kg'"),
        ("a,label\n" + "".join(f"1,{n * n}\n" for n in range(40)) + "1,1O", "line 42.*'1O'"),
        ("a,label\n" + "".join(f"1,{n}\n" for n in range(40)) + ",780", "line 42.*totals"),
        ("a,label\n" + "1,x\n2,y\n" * 9 + "3," + "long " * 999, r"'(long ){12}\.\.\.' has 1"),
    ],
    ids=range(11),
)
def test_unusable_table_is_named(text, cause):
    with pytest.raises(ShakeoutError, match=cause):
        load_dataset(write("t.csv", text))


def test_numeric_labels_keep_their_names_and_order():
    text = "x,Kind\n" + "1,10\n2,9.0\n3,-1\n4,9\n" * 3
    assert load_dataset(write("t.csv", text), label="kind").spec.classes == ("-1", "9", "10")


def test_given_test_set_is_matched_by_column_name_and_never_split():
    write("test.csv", "HUE,extra,label,mass,length\n3,x,small,2,1\n")
    dataset = load_dataset(write_table(), test="test.csv")
    assert dataset.test.images.ravel().tolist() == [1, 2, 3]
    assert dataset.test.labels.tolist() == [CLASSES.index("small")]
    assert len(dataset.train) + len(dataset.validation) == 90
    with pytest.raises(ShakeoutError, match="class 'huge' is not among"):
        load_dataset("flowers.csv", test=write("test.csv", "hue,label,mass,length\n3,huge,2,1\n"))


@given(st.lists(st.integers(3, 200), min_size=2, max_size=6))
def test_splits_are_stratified_and_lose_nothing(counts):
    labels = np.repeat(range(len(counts)), counts)
    dataset = load_dataset((np.arange(len(labels))[:, None], labels))
    assert [row[0] for row in all_rows(dataset)] == list(range(len(labels)))
    for part in (dataset.validation, dataset.test):
        assert np.bincount(part.labels).tolist() == [max(1, round(count / 5)) for count in counts]
    assert set(dataset.train.labels) == set(labels)


def test_accents_match_however_they_are_encoded():
    rows = "".join(f"{i},{name}\n" for i, name in enumerate(["\u00e9mu", "e\u0301mu", "owl"] * 4))
    dataset = load_dataset(write("t.csv", "a,espe\u0300ce\n" + rows), label="esp\u00e8ce")
    assert dataset.spec.classes == ("owl", "\u00e9mu")


def test_table_becomes_databases_with_its_own_label_column_and_test_set():
    train, test = (write(name, "a,kind\n" + "1,x\n2,y\n" * 5) for name in ("t.csv", "u.csv"))
    run("shakeout", "data", train, "--label", "kind", "--test", test)
    (contents,) = Path("data").glob("*/contents.txt")
    assert [line.split()[1] for line in contents.read_text().splitlines()] == ["8", "2", "10"]
