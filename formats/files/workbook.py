"""Excel's workbooks, as rows of text."""

import io
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files.reading import PathLike, read_bytes
from xlingual.formats.files.writing import new_file, xml_text

SUFFIX = ".xlsx"
MAX_BYTES = 128 << 20  # after unpacking
MAX_ROWS = 1 << 20  # as in Excel
MAX_COLUMNS = 200  # any further ones are not read


def read_workbook(path: PathLike) -> dict[str, list[list[str]]]:
    """The visible sheets that have anything, by title. A formula gives its saved value, or else its own text."""
    file = io.BytesIO(read_bytes(path, MAX_BYTES))
    try:
        with zipfile.ZipFile(file) as archive, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions, which are nothing to us
            _check(archive, path)
            return _sheets(file)
    except XlingualError, MemoryError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged file causes
        raise FormatError(path, f"not a workbook that can be read ({str(error)[:80]}); save it as .xlsx") from None


def _check(archive: zipfile.ZipFile, path: PathLike) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise FormatError(path, f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB")
    for member in archive.infolist():
        if b"<!DOCTYPE" in archive.read(member).replace(b"\0", b""):
            raise FormatError(path, f"its part {member.filename} has a DOCTYPE; XML entities are refused")


def _sheets(file: io.BytesIO) -> dict[str, list[list[str]]]:
    from openpyxl import load_workbook

    values, formulas = (load_workbook(file, read_only=True, data_only=only, keep_links=False) for only in (True, False))
    sheets = {}
    for sheet in values.worksheets:
        pairs = zip(_cells(sheet), _cells(formulas[sheet.title]), strict=True)
        rows = [list(map(_text, saved, typed, strict=False)) for saved, typed in pairs]
        if sheet.sheet_state == "visible" and any(map(any, rows)):
            sheets[sheet.title] = rows
    return sheets


def _cells(sheet: Any) -> Iterable[Sequence[object]]:
    sheet.reset_dimensions()  # a file may claim any
    return (row[:MAX_COLUMNS] for row in islice(sheet.iter_rows(values_only=True), MAX_ROWS))


def _text(saved: object, typed: object) -> str:
    """Excel takes a clitic such as `=ka` for a formula, and saves an error for it."""
    value = typed if saved is None or str(saved).startswith("#") else saved
    return "" if value is None else " ".join(str(value).split())


def write_workbook(path: PathLike, rows: Iterable[Sequence[object]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, xml_text(value))
        text.data_type = "s"  # never a formula
        return text

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for number, row in enumerate(rows, 1):
        if number > MAX_ROWS:
            raise XlingualError(f"{path} would have more than the {MAX_ROWS} rows that Excel takes; write a .csv")
        sheet.append([cell(value) for value in row])
    with new_file(path) as file:
        book.save(file)
