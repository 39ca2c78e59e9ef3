"""Columns of text as numbers."""

import reprlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from ridgeid.backend import Array
from ridgeid.errors import InvalidArgumentError
from ridgeid.tables.columns import Sheet

NUMBER = r"^[+-]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?$"
THOUSANDS = r"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"


def numbers(sheet: Sheet, place: int, cells: Any, decimal: str) -> Array:
    """Raises for the first cell that is empty or no number."""
    cells = compute.utf8_trim_whitespace(cells)
    pointed = cells
    if decimal == ",":  # a point is then no part of a number, and must not pass for the decimal mark
        pointed = compute.replace_substring(compute.replace_substring(cells, ".", "?"), ",", ".")
    try:
        return pointed.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        good = _matches(cells, NUMBER, decimal)
    index = int(good.argmin())
    if not (cell := cells[index].as_py()):
        raise sheet.bad_cell(place, index, "an empty cell")
    error = sheet.bad_cell(place, index, reprlib.repr(cell))
    hint = "" if good.any() else "; a column without numbers can be ignored"
    if cell.strip("+-.,0123456789 '\xa0\u202f") == "":
        hint = f" with the decimal mark {decimal!r} and no thousands separator"
    raise InvalidArgumentError(error.field, f"{error.problem}, which is not a number{hint}")


def decimal_mark(sheet: Sheet, columns: Iterable[tuple[int, Any]], separator: str) -> str:
    """The mark of the first column that shows it beyond doubt: 0,5 and 1,25 do, but 1,250 does not."""
    doubt = None
    for place, cells in columns:
        cells, votes = compute.utf8_trim_whitespace(cells), {}
        for mark in ".,":
            marked = _matches(cells, "[{mark}]", mark)
            if marked.any():
                either = _matches(cells, THOUSANDS, mark)
                votes[mark] = np.count_nonzero(marked & _matches(cells, NUMBER, mark) & ~either)
                if doubt is None and either.any() and (mark == "," or separator == ";"):
                    index = int(either.argmax())
                    doubt = sheet.bad_cell(place, index, repr(cells[index].as_py()))
        if any(votes.values()):
            return max(votes, key=votes.__getitem__)
    if doubt:
        raise InvalidArgumentError(
            "decimal", f"must be given: the {doubt}, whose mark may be for decimals or thousands"
        )
    return "."


def _matches(cells: Any, pattern: str, mark: str) -> Array:
    return compute.match_substring_regex(cells, pattern.format(mark=mark)).fill_null(False).to_numpy()
