import io
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from ridgeid import InvalidArgumentError, tables

VALUES = np.array([[1.5, -2, 0.25], [1250, 0.004, 3], [7, 8.125, -9.5]])
CLEAN = "a,Größe,y\n1.5,-2,0.25\n1250,4e-3,3\n7,8.125,-9.5\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def as_parquet(**columns):
    parquet.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


def as_npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def read(data, **choices):
    return tables.loads(data.encode() if isinstance(data, str) else data, **choices)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "quoted decimal commas": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands": GERMAN.replace("1250", "1.250,00"),
    "spaced thousands": CLEAN.replace("1250", "1\xa0250"),
    "minus signs": CLEAN.replace("-", "−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Run 3; of x, y\n\n" + CLEAN,
    "padded title": "Measurements,,\n,,\n" + CLEAN,
    "title with a year": "Sales,2024\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "letter case": CLEAN.replace("y", "Y"),
    "spaces": CLEAN.replace(",", " , "),
    "last separator": CLEAN.replace("\n", ",\n"),
    "row labels": "".join(f"{label},{line}\n" for label, line in zip(["", 0, 1, 2], CLEAN.split(), strict=True)),
    "parquet": as_parquet(a=VALUES[:, 0], Größe=VALUES[:, 1].astype(str), Y=VALUES[:, 2], __index_level_0__=[5, 6, 7]),
    "npz": as_npz(a=VALUES[:, :1], Größe=VALUES[:, 1], y=VALUES[:, 2]),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_gives_the_clean_table(form):
    table = read(SAME[form])
    np.testing.assert_array_equal(np.column_stack([table.x, table.y]), VALUES)
    assert table.names == ["a", "Größe"]
    assert bool(table.notes) == any(word in form for word in ("title", "line", "labels", "parquet"))


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("Title\n\na,b,y\n1,2,3\n\n \n4,,6\n", "an empty cell in row 7, column 'b'"),
        ("a,b,y\n1,2,3\n4,n/a,6\n", "'n/a' in row 3, column 'b', which is not a number$"),
        ("a,b,y\nx,?,3\n4,5,6\n", "'x' in row 2, column 'a'"),
        ("a,b,y\n1,2,NaN\n", "a missing value in row 2, column 'y'"),
        ("a,b,y\n1,inf,3\n", "a value beyond .* in row 2, column 'b'"),
        ("a,b,y\n1,red,3\n", "the option ignore"),
        ("a,b,y\n1,2,3\n\n4,5\n", "2 cells in row 4, but 3 in its header"),
        ("a,y\n1,5,2,5\n", "4 cells in row 2, but 2"),
        ("a,y\n1,2\na,y\n3,4\n", "'a' in row 3"),
        ("a;y\n1,250;3\n", "decimal must be given: .*'1,250' in row 2, column 'a'"),
        ("a;y\n1.250;3\n", "decimal must be given"),
        ("a;y\n0,5;1.250\n", "'1.250' in row 2, column 'y', .* with the decimal mark ','"),
        ("a,,y\n1,2,3\n", "column 2, which has no name"),
        ("a,y,y\n1,2,3\n", "target is ambiguous: columns 2 and 3"),
        ("a,b\n1,2\n", "target names no column: 'y' is not among 'a', 'b'"),
        ("1,2\n3,4\n", "needs a header row"),
        ("y\n1\n", "two or more names"),
        ("a,y\n", "no rows"),
        ("", "is empty"),
        (b"PK\x03\x04\x00xl/workbook.xml", "save a spreadsheet as CSV"),
        (as_parquet(a=[1, None], y=[1, 2]), "a missing value in row 2, column 'a'"),
        (as_parquet(a=["1", "b"], y=[1, 2]), "'b' in row 2, column 'a'"),
        (as_parquet(a=[[1], [2]], y=[1, 2]), "holds list"),
        (as_parquet(a=[1], y=[1])[:-20], "cannot be read as parquet"),
        (as_npz(x=np.array([[1, 2], [3, np.nan]]), y=[1, 2]), r"a missing value in row 2, column 'x\[1\]'"),
        (as_npz(x=np.ones((3, 2)), y=[1, 2]), "equally many rows"),
        (as_npz(x=np.array([{}, {}]), y=[1, 2]), "allow_pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(data, complaint):
    with pytest.raises(InvalidArgumentError, match=complaint):
        read(data)


def test_columns_can_be_chosen_and_the_decimal_mark_given():
    text = "id;a;b;Price\nfirst;1,250;2;3\n"
    assert read(text, target="price", ignore=["ID"], decimal=",").x.tolist() == [[1.25, 2]]
    assert read(text, target="price", columns=["B"]).x.tolist() == [[2]]
    assert read(as_npz(X=np.ones((2, 2)), y=[1, 2], seed=3), ignore=["seed"]).names == ["X[0]", "X[1]"]
    with pytest.raises(InvalidArgumentError, match="must not hold the target"):
        read(text, target="price", columns=["price"])


def test_a_small_file_that_unpacks_to_too_much_is_refused(monkeypatch):
    monkeypatch.setattr("ridgeid.tables.columns.MAX_CELLS", 1000)
    with pytest.raises(InvalidArgumentError, match="over the limit"):
        read(as_parquet(a=np.zeros(600), y=np.zeros(600)))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.floats(-1e70, 1e70)] * 3), max_size=6),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_numbers_come_back_exactly(rows, marks, ending, encoding):
    rows = [*rows, (0.5, 0.5, 0.5)]
    lines = [marks[0].join(str(cell).replace(".", marks[1]) for cell in row) for row in ["aby", *rows]]
    table = read(ending.join(lines).encode(encoding))
    np.testing.assert_array_equal(np.column_stack([table.x, table.y]), rows)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.text('12.,;"y\n\r e-', max_size=25))
def test_any_text_is_read_or_refused_in_words(text):
    try:
        table = read("a,y\n1,2\n" + text)
    except InvalidArgumentError as error:
        assert "row" in str(error) or "cannot be read" in str(error)  # noqa: PT017
    else:
        assert (table.x[0, 0], table.y[0]) == (1, 2)
        assert len(table.y) > bool(text.strip(' ,"\n\r'))


def test_fitting_arrays_needs_no_table_library():
    script = "import sys, ridgeid; ridgeid.fit([2, 4], [2, 1], penalty=1); sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
