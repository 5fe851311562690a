"""Reads and writes tables as spreadsheets save them."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, TextIO
from zipfile import ZipFile

import openpyxl
from django.conf import settings
from django.db import connection
from django.utils.translation import gettext as _
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ERROR_CODES, ILLEGAL_CHARACTERS_RE
from tablib import Dataset

from audit.export import as_spreadsheet_text
from config.errors import GatewayError, InvalidParams, TooLarge

MAX_MEGABYTES = 30
MAX_BYTES = MAX_MEGABYTES * 2**20
MAX_ROWS = 100_000
# SQLite has one writer, so every call waits for an import to end.
MAX_ROWS_SERVING_SQLITE = 20_000
MAX_UNZIPPED_BYTES = 8 * MAX_BYTES
LINES_ABOVE_HEADER = 20
# The size of a sheet in Excel. Empty lines and columns take time to read too.
SHEET_LINES, SHEET_COLUMNS = 1_048_576, 16_384
# For a workbook. In a CSV file each cell takes a byte, so its size is limit enough.
MAX_CELLS = 10_000_000
# Below the csv module's limit on a cell, which it reports as it does a wrong quotation mark.
MAX_ROW_CHARACTERS = 130_000
CHUNK = 2**16
CELL_TAG = re.compile(rb"<(?:\w+:)?c[\s/>]")

Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True, slots=True)
class Table:
    dataset: Dataset
    # The line of the file on which each row starts.
    lines: list[int]


def most_rows() -> int:
    """How many rows one import may have. The operator's command can pick a quiet time."""
    holds_up_calls = settings.SERVING and connection.vendor == "sqlite"
    return MAX_ROWS_SERVING_SQLITE if holds_up_calls else MAX_ROWS


def at_line(line: int, problem: object) -> str:
    return _("Line %(line)d: %(problem)s") % {"line": line, "problem": problem}


def read_table(content: bytes, columns: Mapping[str, str], required: Collection[str]) -> Table:
    """`columns` gives the column that each heading means. Title and empty rows are passed over."""
    if len(content) > MAX_BYTES:
        raise TooLarge(_("The file is larger than %d MB. Split it.") % MAX_MEGABYTES)
    is_workbook = content.startswith(b"PK\x03\x04")
    readings = _sheets(content) if is_workbook else _dialects(content)
    found = [(header, lines) for lines in readings if (header := _find_header(lines, required))]
    if not found:
        raise InvalidParams(_("No header row was found. It must name: %s.") % ", ".join(required))
    if is_workbook and len(found) > 1:
        raise InvalidParams(_("Several sheets have these columns. Keep one."))
    header, lines = found[0]
    return _table(_headers(*header, columns), lines)


def _find_header(lines: Lines, required: Collection[str]) -> tuple[int, list[str]] | None:
    # Split by the wrong separator, quoted cells cannot be read.
    with suppress(InvalidParams):
        for line, cells in islice(lines, LINES_ABOVE_HEADER + 1):
            if len(cells) > SHEET_COLUMNS:
                break
            names = [re.sub(r"[\s-]+", "_", cell).casefold() for cell in cells]
            if set(required) <= set(names):
                return line, names
    return None


def _headers(line: int, names: list[str], columns: Mapping[str, str]) -> list[str]:
    headers = [columns.get(name, name) for name in names]
    for name in filter(None, headers):
        if name not in columns:
            known = {"name": name[:50], "known": ", ".join(dict.fromkeys(columns.values()))}
            problem = _("There is no column “%(name)s”. Choose from: %(known)s.") % known
            raise InvalidParams(at_line(line, problem))
        if headers.count(name) > 1:
            raise InvalidParams(at_line(line, _("The column %s is there twice.") % name))
    return headers


def _table(headers: list[str], lines: Lines) -> Table:
    table = Table(Dataset(headers=list(filter(None, headers))), [])
    used = [index for index, name in enumerate(headers) if name]
    rows: list[list[str]] = []
    most = most_rows()
    for line, cells in lines:
        if line > SHEET_LINES:
            raise TooLarge(_("The file has more than %d rows. Split it.") % MAX_ROWS)
        if not any(cells):
            continue
        row = [cells[index] if index < len(cells) else "" for index in used]
        if len(row) - row.count("") != len(cells) - cells.count(""):
            raise InvalidParams(at_line(line, _("A value stands in a column with no heading.")))
        if len(rows) == most:
            raise TooLarge(_("The file has more than %d rows. Split it.") % most)
        rows.append(row)
        table.lines.append(line)
    table.dataset.extend(rows)
    return table


def _dialects(content: bytes) -> Iterator[Lines]:
    """The text split by each separator that spreadsheets use. Only one yields the header."""
    try:
        text = _as_text(content)
        while text.read(CHUNK):
            pass
    except UnicodeDecodeError:
        raise InvalidParams(_("Save the file as “CSV UTF-8” or as XLSX.")) from None
    if b"\0" in content:
        raise InvalidParams(_("The file holds a NUL character. Save it as “CSV UTF-8” or as XLSX."))
    return (_csv_lines(_as_text(content), separator) for separator in ",;\t")


def _as_text(content: bytes) -> TextIO:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")


def _csv_lines(text: TextIO, separator: str) -> Lines:
    line, room = 1, MAX_ROW_CHARACTERS

    def pieces() -> Iterator[str]:
        """The csv module builds a whole row before it hands it over, however long it is."""
        nonlocal room
        while piece := text.readline(room + 1):
            if (room := room - len(piece)) < 0:
                problem = _("The row has more than %d characters, or an unclosed quotation mark.")
                raise InvalidParams(at_line(line, problem % MAX_ROW_CHARACTERS))
            yield piece

    reader = csv.reader(pieces(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield line, [cell and tidy(cell) for cell in cells]
            line, room = reader.line_num + 1, MAX_ROW_CHARACTERS
    except csv.Error:
        raise InvalidParams(
            at_line(line, _("A quotation mark is not closed, or text follows it."))
        ) from None


def _sheets(content: bytes) -> Iterator[Lines]:
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNZIPPED_BYTES:
                raise TooLarge(_("The workbook is too large once it is unpacked. Split it."))
            _count_cells(archive)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except GatewayError:
        raise
    except Exception:
        raise _unreadable() from None
    return map(_sheet_lines, book.worksheets)


def _count_cells(archive: ZipFile) -> None:
    """openpyxl builds a whole row too, and is slow to find that a sheet is too large."""
    total = in_row = 0
    for part in archive.infolist():
        if "sheet" not in part.filename.lower():
            continue
        with archive.open(part) as xml:
            while chunk := xml.read(CHUNK):
                count = len(CELL_TAG.findall(chunk))
                total, in_row = total + count, 0 if b"row>" in chunk else in_row + count
                if in_row > SHEET_COLUMNS:
                    raise _unreadable()
                if total > MAX_CELLS:
                    raise _too_many_cells()


def _too_many_cells() -> TooLarge:
    return TooLarge(_("The file has more than %d cells. Delete its empty columns.") % MAX_CELLS)


def _sheet_lines(sheet: Any) -> Lines:
    # Some programs state a wrong size, at which reading would stop.
    sheet.reset_dimensions()
    cell_count = 0
    try:
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if (cell_count := cell_count + len(values)) > MAX_CELLS:
                raise _too_many_cells()
            yield line, ["" if value is None else _text(value) for value in values]
    except GatewayError:
        raise
    except Exception:
        raise _unreadable() from None


def _unreadable() -> InvalidParams:
    return InvalidParams(_("This is not a readable XLSX file."))


def _text(value: object) -> str:
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        # A spreadsheet keeps 15 digits, so it has rounded a longer number.
        return f"{value:.15G}"
    return "#DATE"


def tidy(cell: str) -> str:
    """Without spaces around it, or the quote that an export put before it."""
    if cell.startswith("'") and as_spreadsheet_text(cell[1:]) == cell:
        cell = cell[1:]
    return cell.strip()


def reads_as(stored: str, cell: str) -> bool:
    """Whether a cell is what exporting the stored text, and reading it again, gives."""
    return stored == cell or _loosely(tidy(stored)) == _loosely(cell)


def _loosely(text: str) -> list[str]:
    return str(ILLEGAL_CHARACTERS_RE.sub(" ", text)).split()


def as_typed(cell: str) -> str:
    """Undo what a spreadsheet does to a number, or raise `ValueError` if that cannot be undone."""
    if cell in ERROR_CODES:
        raise ValueError(_("The cell holds the spreadsheet's error %s.") % cell)
    if cell == "#DATE" or re.fullmatch(r"\d([.,]\d+)?[Ee]\+\d+", cell):
        raise ValueError(
            _("The spreadsheet made this a date or a rounded number. Format the column as text.")
        )
    return whole[1] if (whole := re.fullmatch(r"(\d+)[.,]0{1,2}", cell)) else cell


def write_csv(rows: Iterable[Iterable[str]]) -> bytes:
    out = io.StringIO()
    csv.writer(out).writerows(map(as_spreadsheet_text, row) for row in rows)
    # Excel needs the byte-order mark to read UTF-8.
    return out.getvalue().encode("utf-8-sig")


def write_xlsx(rows: Iterable[Iterable[str]]) -> bytes:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def as_text(text: str) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", text))
        cell.data_type = "s"
        return cell

    for row in rows:
        sheet.append([as_text(text) if text else None for text in row])
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()
