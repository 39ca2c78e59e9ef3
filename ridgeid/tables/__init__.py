"""Tables of numbers as files: CSV, TSV, Parquet and npz. The content says which; Arrow reads the first three."""

import io
import reprlib
from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np

from ridgeid import formats
from ridgeid.checks import check_choice
from ridgeid.fitting.data import Table
from ridgeid.formats.arrays import read_npz
from ridgeid.formats.fields import reading, refusal
from ridgeid.tables.columns import Selection, Sheet, check_size

__all__ = ["DecimalMark", "TableFormat", "load", "loads", "resembles"]

TableFormat = Literal["csv", "parquet", "npz"]
DecimalMark = Literal[".", ","]

_SNIFFED_BYTES = 4096
_MODEL_STARTS = (b"{", b"\x08", b"\x80")  # JSON, ONNX and pickles
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def load(path: str | PathLike[str], target: str = "y", **choices: Any) -> Table:
    """Read a table file; the keywords are those of ``loads``."""
    return loads(formats.read(path), target, **choices)


def loads(
    data: bytes,
    target: str = "y",
    *,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    decimal: DecimalMark | None = None,
) -> Table:
    """The ``target`` column and the inputs: ``columns``, or else all others but those to ``ignore``.

    Names match in any letter case. ``decimal`` is needed only where the numbers leave the mark in doubt.
    """
    if decimal is not None:
        check_choice("decimal", decimal, DecimalMark)
    selection, format = Selection(target, columns, ignore), _format(data)
    if format is None:
        raise refusal("is not CSV, TSV, Parquet or npz; save a spreadsheet as CSV" if data else "is empty")
    with reading(format):
        if format == "csv":
            from ridgeid.tables.text import read_text

            return read_text(data, selection, decimal)
        return (_read_parquet if format == "parquet" else _read_npz)(data, selection)


def resembles(data: bytes) -> TableFormat | None:
    """The table format of a file that does not set out to be a model. Its cells are not looked at."""
    format = _format(data)
    if format == "npz":
        with reading(format):
            return None if "weights" in read_npz(data) else format
    return None if data.lstrip().startswith(_MODEL_STARTS) else format


def _format(data: bytes) -> TableFormat | None:
    """``"csv"`` stands for text with any separator."""
    head = data[:_SNIFFED_BYTES]
    if head.startswith(b"PAR1") and b"\0" in head:
        return "parquet"
    if head.startswith(b"PK\x03\x04"):
        return "npz" if b".npy" in head else None
    return "csv" if head and (head.startswith(_UTF16_MARKS) or b"\0" not in head) else None


def _read_parquet(data: bytes, selection: Selection) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    from ridgeid.tables.cells import numbers

    file = parquet.ParquetFile(io.BytesIO(data))
    names, rows = file.schema_arrow.names, file.metadata.num_rows
    check_size(rows, len(names))
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    if sum(group.total_byte_size for group in groups) > 2 * formats.MAX_FILE_BYTES:
        raise refusal(f"unpacks to more than the limit of {2 * formats.MAX_FILE_BYTES:,} bytes")
    labels = [name for name in names if name.startswith("__index_level_")]  # pandas' unnamed index
    names = [name for name in names if name not in labels]
    sheet = Sheet(names, np.arange(1, rows + 1), ["Left out the unnamed index."] * bool(labels))

    def column(place: int) -> Any:
        cells = file.read([names[place]]).column(0)
        if not any(test(cells.type) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)):
            if pa.types.is_nested(cells.type):
                raise refusal(f"holds {cells.type} in column {reprlib.repr(names[place])}, not numbers")
            return numbers(sheet, place, cells.cast(pa.string()), ".")
        return cells.cast(pa.float64(), safe=False).to_numpy()

    return sheet.table(selection.places(names), column)


def _read_npz(data: bytes, selection: Selection) -> Table:
    """A vector is a column, and a matrix ``x`` gives the columns ``x[0]``, ``x[1]`` and so on."""
    arrays = {name: np.asarray(array) for name, array in read_npz(data).items() if not selection.ignores(name)}
    first = next(iter(arrays), "")
    names, columns = list[str](), list[Any]()
    for name, array in arrays.items():
        if array.ndim not in (1, 2) or len(array) != len(arrays[first]):
            shapes = reprlib.repr({name: array.shape for name, array in arrays.items()})
            raise refusal(f"must hold vectors and matrices of equally many rows, not {shapes}; see the option ignore")
        if array.dtype.kind not in "biuf":
            raise refusal(
                f"holds {array.dtype} in {reprlib.repr(name)}, not real numbers; the option ignore leaves it out"
            )
        width = array.shape[1] if array.ndim == 2 else 1
        check_size(len(array), len(names) + width)
        names += [name] if width == 1 else [f"{name}[{index}]" for index in range(width)]
        columns += list(array.reshape(len(array), width).T)
    sheet = Sheet(names, np.arange(1, len(arrays.get(first, ())) + 1), [])
    return sheet.table(selection.places(names, strict=False), columns.__getitem__)
