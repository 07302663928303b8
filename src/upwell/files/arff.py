"""The declarations at the top of Weka's ARFF files and of KEEL's. The rows below them are CSV.

No library reads them all: SciPy refuses string attributes, liac-arff dates, and both KEEL.
"""

import re
from dataclasses import replace
from pathlib import Path

from upwell.files.dialect import Dialect
from upwell.files.header import Head

_START = re.compile(r"(?i)(\s*%.*\n)*\s*@relation\b")
_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(.*)""")
_OUTPUT = re.compile(r"(?im)^\s*@outputs?\s+'?(.*?)'?\s*$")


def read_declarations(path: Path, dialect: Dialect) -> tuple[Dialect, Head | None]:
    """The dialect of the rows and what is declared, which for other text files is None."""
    with dialect.open(path, errors="replace") as stream:
        if not _START.match(text := stream.read(2**16)):
            return dialect, None
        top, *rest = re.split(r"(?im)^[ \t]*@data\b", text + stream.read(2**24), maxsplit=1)
    rows = re.sub("(?m)^%.*", "", "".join(rest)[: 2**18])
    types = {"".join(name): kind for *name, kind in _ATTRIBUTE.findall(top)}
    if not types or rows.lstrip().startswith("{") or "@end" in top.lower():
        raise ValueError(
            "This ARFF file is sparse, relational or has no attributes. "
            "Save it as dense ARFF, as CSV or in libsvm's format."
        )
    target = (_OUTPUT.findall(top) or list(types))[-1]
    nominal = [name for name, kind in types.items() if kind.startswith("{")]
    quote = '"' if re.search(r'(?m)(^|,) *"', rows) else "'"
    separator = "," if "," in rows else dialect.separator
    head = Head(list(types), 0, len(types), [], target, nominal)
    return replace(dialect, separator=separator, quote=quote, arff=True), head
