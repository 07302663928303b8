"""A file's format, by how it begins. Exports often have the wrong suffix, and a pipe has none."""

import re
import zipfile
from pathlib import Path

import chardet
import pyarrow as pa

from upwell.files.reading import Reading

_HEAD_BYTES = 2**16
_TEXT_START = rb"(\xef\xbb\xbf)?\s*"
_PICKLE = "a pickle or joblib file, which could run code"
_REFUSED = {
    rb"MATLAB \d\.\d MAT-file|# Created by Octave": "a MATLAB file",
    rb"(.{512})?\x89HDF\r\n|\x0e\x03\x13\x01": "an HDF5 file",
    rb"CDF[\x01\x02\x05]": "a NetCDF file",
    rb"\$FL[23]@|.{40}ASCII SPSS PORT FILE": "an SPSS file",
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00": "a Stata file",
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"RD[ABX][23]\n|[XB]\n\x00\x00\x00[\x02\x03]|A\n[23]\n\d{6}\n": "an R data file",
    rb"SQLite format 3\x00": "an SQLite database",
    rb".{8}DUCK[\x00-\x7f]\x00": "a DuckDB database",
    rb"ORC.*\x00": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"ARROW1\x00|FEA1\x00|\xff{4}": "a Feather or Arrow file",
    rb"\x93NUMPY": "a single NumPy array, with no classes",
    rb"\x80[\x02-\x05]|\(dp\d\n|\(lp\d\n|c(copy_reg|numpy[.\w]*|pandas[.\w]*)\n|ZF0x": _PICKLE,
    rb"\x78[\x01\x5e\x9c\xda].*\x00": "a compressed joblib file or other zlib data",
    rb".{257}ustar[\x00 ]": "a tar archive",
    rb"\xfd7zXZ|\x5d\x00\x00": "compressed with xz",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": "a 7z, rar or lz4 archive",
    rb"\x1f\x8b": "compressed with gzip, but not named .gz",
    rb"BZh\d1AY&SY": "compressed with bzip2, but not named .bz2",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd, but not named .zst",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|BM.{4}\x00{4}|RIFF.{4}WEBP|.{128}DICM": (
        "one picture, where a folder with a subfolder per class is needed"
    ),
    rb"%PDF-": "a PDF",
    _TEXT_START + rb'(\{\s*"[^"\n]*"\s*:|\[\s*[{[]|\[\s*\n|\[[^\]\n]*,[^\]\n]*\]\s*(\n|$))': "JSON",
    _TEXT_START + rb"<(\?xml|!--|(?i:!doctype|html|table|head|meta|body|div)\b|\w+[^<>\n]*>\s*<)": (
        "XML or HTML"
    ),
    rb"version https://git-lfs": "a Git LFS pointer, whose file was never fetched",
}
# Most of these are compressed as a whole, which hides how they begin.
_REFUSED_SUFFIXES = {
    **dict.fromkeys((".rds", ".rda", ".rdata"), "an R data file"),
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), _PICKLE),
    ".tgz": "a tar archive",
    ".mat": "a MATLAB file",
}
_LIBSVM_PAIR = rb"[ \t]+(qid|\d+):[-+.\w]+"
_LIBSVM_LINE = re.compile(rb"([-+.,\deE]+(%b)*+)?\s*(#.*)?" % _LIBSVM_PAIR)


def _is_libsvm(head: bytes) -> bool:
    if len(head) == _HEAD_BYTES:
        head = head.rsplit(maxsplit=1)[0]  # The last pair may be cut short.
    lines = [line.strip() for line in head.removeprefix(b"\xef\xbb\xbf").splitlines()[:20]]
    has_pairs = any(re.match(rb"[^#\s]+" + _LIBSVM_PAIR, line) for line in lines)
    return has_pairs and all(map(_LIBSVM_LINE.fullmatch, lines))


def input_format(path: Path, reading: Reading) -> str:
    """csv, parquet, xlsx, npz or libsvm. Any other format is refused by name."""
    if path.is_dir():
        return "parquet"
    with pa.input_stream(path) as stream, path.open("rb") as stored:
        head, packed = stream.read(_HEAD_BYTES), stored.read(8)
    found = next((what for start, what in _REFUSED.items() if re.match(start, head, re.S)), None)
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
    elif head.startswith(b"PAR1") and path.suffix == ".parquet":
        return "parquet"
    elif b"\x00" in head:
        found = _REFUSED_SUFFIXES.get(path.suffix.lower(), found)
        # Text in UTF-16 has NULs too, so a library decides.
        odd = len(re.findall(rb"[\x00-\x08\x0e-\x1f]", head)) > 8 + len(head) / 20
        if odd and not (found or reading.encoding or chardet.detect(head)["encoding"]):
            found = "a binary file of an unknown format"
    if found:
        raise ValueError(
            f"The input is {found}. upwell reads CSV, TSV, ARFF, Parquet, Excel, npz and libsvm: "
            "unpack it or save it as one of those."
        )
    named = {".libsvm", ".svm", ".svmlight"} & set(path.suffixes)
    return "libsvm" if named or (reading.separator is None and _is_libsvm(head)) else "csv"
