"""The declarations at the top of Weka's ARFF files and of KEEL's. The rows below them are CSV."""

import re
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from upwell.files.dialect import Dialect

_START = re.compile(r"(\s*%.*\n)*\s*@relation\b", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(.*)""")
_OUTPUT = re.compile(r"(?im)^\s*@outputs?\s+'?(.*?)'?\s*$")


@dataclass(frozen=True)
class Declarations:
    names: list[str]
    kinds: dict[str, str]
    target: str
    dialect: Dialect

    @classmethod
    def read(cls, path: Path, dialect: Dialect) -> "Declarations | None":
        """None for any other kind of text file."""
        with dialect.open(path, errors="replace") as stream:
            if not _START.match(stream.read(2**16)):
                return None
        with dialect.open(path, errors="replace") as stream:
            lines = iter(lambda: stream.readline(2**20), "")
            top = "".join(iter(lambda: re.sub(r"(?is)^\s*@data\b.*", "", next(lines, "")), ""))
            rows = "".join(line for line in islice(lines, 1000) if not line.startswith("%"))
        types = {"".join(name): kind for *name, kind in _ATTRIBUTE.findall(top)}
        if not types or rows.lstrip().startswith("{") or "@end" in top.lower():
            raise ValueError(
                "This ARFF file is sparse, relational or has no attributes. "
                "Save it as dense ARFF, as CSV or in libsvm's format."
            )
        target = (_OUTPUT.findall(top) or list(types))[-1]
        kinds = {name: "category" for name in types if types[name][:1] == "{" and name != target}
        quote = '"' if re.search(r'(?m)(^|,) *"', rows) else "'"
        separator = "," if "," in rows else dialect.separator
        layout = replace(dialect, separator=separator, quote=quote, escape="\\", comment="[%@]")
        return cls(list(types), kinds, target, layout)
