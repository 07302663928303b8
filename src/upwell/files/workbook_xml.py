"""Two repairs to an xlsx file, for what calamine cannot be asked to do."""

import io
import re
import zipfile
from pathlib import Path

from upwell.files.npz import check_unpacked_size

UNCOMPUTED = "\ue000formula in "
"""What a formula with no result is read as, followed by its cell's address."""

_ADDRESS = re.compile(rb'(<(?:\w+:)?c\s[^>]*?\br=")([A-Z]+)(\d+)(?="[^>/]*>)')
_EXTENT = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FORMULA = re.compile(
    rb"<c\s([^>]*)>\s*<f(?:\s[^>]*)?(?:/>|>[^<]*</f>)\s*(?:<v\s*/>|<v[^>]*>([^<]*)</v>)?\s*</c>"
)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _name_uncomputed(sheet: bytes, never_calculated: bool) -> bytes:
    """Libraries store no result for a formula, or a zero, and calamine reads that as the value."""
    results = {formula[2] for formula in _FORMULA.finditer(sheet)} if b"</f>" in sheet else set()
    absent = {None, b"", b"0"} if never_calculated and results == {b"0"} else {None, b""}

    def rename(formula: re.Match[bytes]) -> bytes:
        address = re.search(rb'\br="(\w+)"', formula[1])
        if formula[2] not in absent or not address or (b't="str"' in formula[1] and not formula[2]):
            return formula[0]
        return b'<c %b t="str"><v>%b</v></c>' % (address[0], UNCOMPUTED.encode() + address[1])

    return _FORMULA.sub(rename, sheet) if results & absent else sheet


def _close_gaps(sheet: bytes) -> bytes:
    """calamine allocates every cell up to the farthest, so drop unused rows and columns."""
    extent = _EXTENT.search(sheet, 0, 4096)
    if extent and _column_number(extent[1]) * int(extent[2]) <= len(sheet):
        return sheet
    from xlsxwriter.utility import xl_col_to_name

    used = [(cell[2], cell[3]) for cell in _ADDRESS.finditer(sheet)]
    letters = sorted({column for column, _ in used}, key=_column_number)
    columns = {old: xl_col_to_name(new).encode() for new, old in enumerate(letters)}
    rows = {old: b"%d" % new for new, old in enumerate(sorted({r for _, r in used}, key=int), 1)}
    return _ADDRESS.sub(lambda cell: cell[1] + columns[cell[2]] + rows[cell[3]], sheet)


def repaired(path: Path) -> io.BytesIO:
    """The workbook, ready for calamine. Other kinds than xlsx come back as they are."""
    original = io.BytesIO(path.read_bytes())
    if original.getvalue()[:2] != b"PK":
        return original
    check_unpacked_size(path)
    with zipfile.ZipFile(path) as archive:
        names, changed = archive.namelist(), {}
        book = archive.read("xl/workbook.xml") if "xl/workbook.xml" in names else b""
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, names):
            sheet = archive.read(name)
            mended = _close_gaps(_name_uncomputed(sheet, b'fullCalcOnLoad="1"' in book))
            if mended != sheet:
                changed[name] = mended
        if not changed:
            return original
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as written:
            for name in names:
                written.writestr(name, changed.get(name) or archive.read(name))
    copy.seek(0)
    return copy
