import io
import tracemalloc
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest

from config.errors import GatewayError, InvalidParams, TooLarge
from gateway.console.exchange import files


def read(content):
    return files.read_table(content, {"username": "username"}, ["username"])


def test_a_header_wider_than_any_sheet_is_no_header():
    assert read(b"username" + b"," * (files.SHEET_COLUMNS - 1) + b"\nlee").lines == [2]
    with pytest.raises(InvalidParams, match="No header"):
        read(b"username" + b"," * files.SHEET_COLUMNS + b"\nlee")


def test_empty_lines_are_not_read_without_end(monkeypatch):
    monkeypatch.setattr(files, "SHEET_LINES", 10)
    assert read(b"username" + b"\n" * 9 + b"lee").lines == [10]
    with pytest.raises(TooLarge):
        read(b"username" + b"\n" * 11)


def sheet_with(rows):
    book, plain, out = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["username"])
    book.save(plain)
    with ZipFile(plain) as source, ZipFile(out, "w", ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</sheetData", rows + b"</sheetData"))
    return out.getvalue()


@pytest.mark.parametrize(
    ("make", "told"),
    [
        (lambda: b"ab," * 2**20, "No header"),
        (lambda: b"username\n" + b"ab," * 2**20, "Line 2: The row has more"),
        (lambda: b"username\n" + b'"\n",' * 2**20, "Line 2: The row has more"),
        (lambda: b"username\n" + b"a" * 2**22, "Line 2: The row has more"),
        (lambda: sheet_with(b"<row>" + b"<c><v>1</v></c>" * 50_000 + b"</row>"), "not a readable"),
    ],
)
def test_an_endless_row_is_refused_before_it_is_built(make, told):
    content = make()
    tracemalloc.start()
    try:
        with pytest.raises(GatewayError, match=told):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


def test_rows_that_are_long_only_together_are_read():
    assert len(read(b"username\n" + (b"a" * 100_000 + b"\n") * 3).lines) == 3
    assert read(sheet_with((b"<row>" + b'<c s="0"/>' * files.SHEET_COLUMNS + b"</row>") * 2))


@pytest.mark.parametrize(
    "make",
    [
        lambda: sheet_with(b'<row><c r="XFD2"/></row>'),
        # Were it parsed, the value would be refused first.
        lambda: sheet_with(b"<row><c/><c><v>1</v></c></row><row>" + b"<c/>" * 101 + b"</row>"),
    ],
)
def test_empty_columns_are_not_read_without_end(monkeypatch, make):
    monkeypatch.setattr(files, "MAX_CELLS", 100)
    with pytest.raises(TooLarge, match="100 cells"):
        read(make())


def test_the_commas_that_a_spreadsheet_writes_for_empty_cells_refuse_no_file(monkeypatch):
    monkeypatch.setattr(files, "MAX_CELLS", 100)
    assert read(b"username\nlee" + (b"," * 60 + b"\n") * 3).lines == [2]
