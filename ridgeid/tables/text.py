"""Separated text as people save it. The header is the row that names the target, which also settles the separator."""

import csv
import io
import itertools
import re
import reprlib
from dataclasses import dataclass
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from ridgeid.backend import Array
from ridgeid.errors import InvalidArgumentError
from ridgeid.fitting.data import Table
from ridgeid.formats.fields import refusal
from ridgeid.tables.cells import decimal_mark, numbers
from ridgeid.tables.columns import Selection, Sheet, check_size, folded, listed

SEPARATORS = "\t;|,"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
HEAD_LINES = 50  # the header is looked for among these
BLOCK_BYTES = 2**23  # Arrow needs a whole row in a block


@dataclass(frozen=True)
class _Header:
    separator: str
    names: list[str]
    above: list[list[str]]
    lines: int
    """Up to its own end."""


def read_text(data: bytes, selection: Selection, decimal: str | None) -> Table:
    body, header = _split(data, selection.target)
    check_size(max(body.count(b"\n"), body.count(b"\r")), len(header.names))
    places = selection.places(header.names)
    cells, row_numbers = _rows(body, header)
    del body
    notes = [f"Left out row {number}, above the header." for number, row in enumerate(header.above, 1) if any(row)]
    for place, name in enumerate(header.names):
        if not name and selection.columns is None and _filled(cells[place]).any():
            if any(header.names[:place]):
                raise refusal(f"has values in column {place + 1}, which has no name in the header")
            notes.append(f"Left out column {place + 1}, which has no name and is taken to label the rows.")
    sheet = Sheet(header.names, row_numbers, notes)
    mark = decimal or decimal_mark(sheet, ((place, cells[place]) for place in places), header.separator)
    return sheet.table(places, lambda place: numbers(sheet, place, cells[place], mark))


def _split(data: bytes, target: str) -> tuple[bytes, _Header]:
    """The rows below the header, as UTF-8."""
    text = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False).best()
    if text is None:
        raise refusal("is not text in UTF-8, UTF-16 or Windows-1252")
    content = str(text)
    lines = [line[0] for line in itertools.islice(re.finditer(r"[^\r\n]*(\r\n|\r|\n|$)", content), HEAD_LINES)]
    header = _header(lines, target)
    return content[sum(map(len, lines[: header.lines])) :].encode(), header


def _header(lines: list[str], target: str) -> _Header:
    candidates = []
    for separator in SEPARATORS:
        reader, above = csv.reader(lines, delimiter=separator, skipinitialspace=True), list[list[str]]()
        try:
            for row in reader:
                names = [cell.strip() for cell in row]
                candidates.append(_Header(separator, names, above.copy(), reader.line_num))
                above.append(names)
                if _is_data(names) and folded(target) not in map(folded, names):
                    break
        except csv.Error:  # under a wrong separator a wide row is one field, too long for the reader
            continue
    if not any(any(each.names) for each in candidates):
        raise refusal("has no header row")

    def merit(header: _Header) -> tuple[bool, bool, int]:
        filled = sum(map(bool, header.names))
        words = any(character.isalpha() for name in header.names for character in name) and not _is_data(header.names)
        return filled > 1 and folded(target) in map(folded, header.names), words, filled

    header = max(candidates, key=merit)
    named, words, filled = merit(header)
    if not named and not words:
        raise refusal(f"needs a header row that names its columns, but begins with {listed(header.names)}")
    if filled < 2:
        raise refusal("needs a header of two or more names, with commas, semicolons or tabs between them")
    return header


def _is_data(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(re.fullmatch(r"[-+.,]*\d[-+.,\deE]*", cell)) for cell in filled) > len(filled) > 1


def _rows(body: bytes, header: _Header) -> tuple[list[Any], Array]:
    """The columns as text without the blank rows, and each row's number as a spreadsheet would show it."""
    first, blanks, ragged = len(header.above) + 2, [], []

    def on_odd_row(row: Any) -> str:
        if row.text.strip(f' "\t{header.separator}'):
            ragged.append(row)
            return "error"
        blanks.append(row.number - 1)
        return "skip"

    keys = [str(place) for place in range(len(header.names))]
    try:
        table = arrow_csv.read_csv(
            io.BytesIO(body or b"\n"),
            arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=BLOCK_BYTES),
            arrow_csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_odd_row,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        counts = f"{row.actual_columns} cells in row {first + row.number - 1}, but {len(keys)} in its header"
        raise InvalidArgumentError("file", f"has {counts}: {reprlib.repr(row.text)}") from None
    row_numbers = first + np.delete(np.arange(table.num_rows + len(blanks)), blanks)
    filled = np.zeros(table.num_rows, dtype=bool)
    for cells in table.columns:
        filled |= _filled(cells)
        if filled.all():
            return table.columns, row_numbers
    return table.filter(pa.array(filled)).columns, row_numbers[filled]


def _filled(cells: Any) -> Array:
    return compute.not_equal(compute.utf8_trim_whitespace(cells), "").to_numpy()
