"""A file's format, by how it begins. Exports often have the wrong suffix, and a pipe has none."""

import re
import zipfile
from pathlib import Path

import chardet
import pyarrow as pa

from upwell.files.reading import Reading

_TEXT = rb"(\xef\xbb\xbf)?\s*"
_REFUSED = {
    rb"MATLAB \d\.\d MAT-file|# Created by Octave": "a MATLAB file",
    rb"(.{512})?\x89HDF\r\n|CDF[\x01\x02\x05]": "an HDF5 or NetCDF file",
    rb"\$FL[23]@|.{40}ASCII SPSS PORT FILE": "an SPSS file",
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00": "a Stata file",
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"RD[ABX][23]\n|[XB]\n\x00\x00\x00[\x02\x03]|A\n[23]\n\d{6}\n": "an R data file",
    rb"ORC.*\x00|Obj\x01": "an ORC or Avro file",
    rb"ARROW1\x00|FEA1\x00|\xff{4}": "a Feather or Arrow file",
    rb"\x93NUMPY": "a single NumPy array, with no classes",
    rb"\x80[\x02-\x05]|\([dl]p\d\n|c(copy_reg|numpy|pandas)[.\w]*\n": "a pickle or joblib file",
    rb"ZF0x|\x78[\x01\x5e\x9c\xda].*\0": "a compressed joblib file or other zlib data",
    _TEXT + rb'(\{\s*"[^"\n]*"\s*:|\[\s*[{[]|\[\s*\n|\[[^\]\n]*,[^\]\n]*\]\s*(\n|$))': "JSON",
    _TEXT + rb"<(\?xml|!--|(?i:!doctype|html|table|head|body)\b|\w+[^<>\n]*>\s*<)": "XML or HTML",
    rb"version https://git-lfs": "a Git LFS pointer, whose file was never fetched",
    rb"%PDF-": "a PDF",
}
_LABELS, _PAIR = rb"[-+]?[.\d]++(?:(?:, ?|[eE][-+]?)\d+)*+,?", rb"(?:qid|\d+):[-+.\w]++"
# Any comments, sizes and rows that lack labels or features, and then a whole row.
_LIBSVM = _TEXT + rb"((#.*|\d+ \d+ \d+|%b|(%b[ \t]*)++)\s*\n\s*+)*" % (_LABELS, _PAIR)
_LIBSVM += rb"(%b|[.:\w]+(?=([ \t]+[1-9]\d*:\S+){2}))" % _LABELS
_LIBSVM += rb"([ \t]+%b)++[ \t]*([#\n]|[\d:]*$)" % _PAIR
_LEAD, _VALUE = rb"[-+.\d][^| \n]* [^|\n]*", rb":[-+]?\.?\d\S*+"
# Unlike a table with bars, three lines open the same namespace or have features with values.
_VOWPAL = rb"%b(?<= )(\|\w+ )\S[^\n]*\n(%b\1[^\n]+\n){2}" % (_LEAD, _LEAD)
_VOWPAL += rb"|(%b\|(?=[^\n]* ([A-Za-z]\w*|\d+%b \d+)%b)[^\n]*\n){3}" % (_LEAD, _VALUE, _VALUE)
# Each feature is field:index:value, and not all of them could be times of day.
_LIBFFM = rb"%b(?!(\s+\d+(:[0-5]\d){2}\S*)+\s*\n)([ \t]+\d+:\d+%b)++\s*\n" % (_LABELS, _VALUE)
_LIKE_TABLES = {_VOWPAL: "Vowpal Wabbit text", _LIBFFM: "libffm text"}


def input_format(path: Path, reading: Reading) -> str:
    """csv, arff, parquet, xlsx, npz or libsvm. Any other format is refused by name."""
    if path.is_dir():
        return "parquet"
    with pa.input_stream(path) as stream, path.open("rb") as stored:
        head, packed = stream.read(2**16), stored.read(8)
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head.decode("utf-16", "replace").encode()
    if not head.strip():
        raise ValueError("The file is empty.")
    refused = _REFUSED if reading.separator else _REFUSED | _LIKE_TABLES
    found = next((what for start, what in refused.items() if re.match(start, head, re.S)), None)
    if head.startswith((b"PAR1\x15", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        if head[:8] != packed:
            raise ValueError(f"The input is compressed as {path.suffix}. Unpack it first.")
        if not head.startswith(b"PK"):
            return "parquet" if head.startswith(b"PAR1") else "xlsx"
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if any(name.startswith("xl/") for name in names) or b"opendocument.spreadsheet" in head:
            return "xlsx"
        if all(name.endswith(".npy") for name in names):
            return "npz"
        found = "a zip archive that is neither a workbook nor npz"
    elif not (found or reading.encoding or reading.separator) and re.search(
        rb"[\0-\x08].*[\0-\x08]", head, re.S
    ):
        # Text in UTF-16 has such bytes too. chardet knows it, and most archives and pictures.
        kind = chardet.detect(head)["mime_type"]
        odd = len(re.findall(rb"[\0-\x08\x0e-\x1f]", head)) > 8 + len(head) / 20
        if kind != "text/plain" and (odd or kind != "application/octet-stream"):
            found = f"a binary {path.suffix} file ({kind})".replace("  ", " ")
    if found:
        raise ValueError(
            f"The input is {found}. upwell reads CSV, TSV, ARFF, Parquet, Excel, npz and libsvm, "
            "and folders of pictures or spectra: unpack it or save it as one of those."
            + " If it is a table, pass --separator."
            * (found in _LIKE_TABLES.values())
        )
    if re.match(rb"(?i)%b(%%[^\r\n]*+\s*)*@relation\b" % _TEXT, head):
        return "arff"
    named = {".libsvm", ".svm", ".svmlight"} & set(path.suffixes)
    pairs = reading.separator is None and re.match(_LIBSVM, head.replace(b"\r", b"\n"))
    return "libsvm" if named or pairs else "csv"
