"""Weka's ARFF files and KEEL's, which liac-arff reads."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import arff
import pyarrow as pa

from upwell.files.encodings import find_encoding, open_text
from upwell.files.reading import Reading
from upwell.files.source import Source

_TYPED = re.compile(r"""(?i)^\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(\{.*\})?.*""")
_REMARK_OR_TAB = re.compile(r"""((['"])(?:\\.|[^\\])*?\2)|\s+%.*|(?<=[^\s,])(\t+)(?=[^\s,%])""")


def _as_plain_arff(line: str) -> str:
    """Without what liac-arff lacks. Numbers and dates are strings, so that none changes."""
    if "%" in line or "\t" in line:
        gap = " " if line.lstrip().startswith(("@", "{")) else ","
        line = _REMARK_OR_TAB.sub(lambda found: gap if found[3] else found[1] or "", line)
    line = re.sub(r"(?i)^\s*@relation\b.*", "@relation r", line.replace("<null>", "?"))
    return _TYPED.sub(lambda found: f"@attribute {found[1]} {found[2] or 'string'}", line)


def read_arff(path: Path, reading: Reading, target: str | None) -> Source:
    """Open a dense or sparse file, whose target is KEEL's output or else the last attribute."""
    encoding = reading.encoding or find_encoding(path)

    def items() -> Iterator[list]:
        """The attributes, and then each row."""
        with open_text(path, encoding) as stream:
            try:
                loaded = arff.load(map(_as_plain_arff, stream), return_type=arff.DENSE_GEN)
                yield loaded["attributes"]
                yield from loaded["data"]
            except arff.ArffException as error:
                cause = re.sub(r",? (at|in) line %d", "", str(error.message)).replace("%%", "%")
                raise ValueError(f"Cannot read the ARFF or KEEL file. {cause}") from None

    def batches() -> Iterator[pa.Table]:
        rows = islice(items(), 1, None)
        while batch := list(islice(rows, 1 + 2**20 // len(types))):
            columns = (pa.array(cells, pa.string()) for cells in zip(*batch, strict=True))
            yield pa.table([cells.fill_null("?") for cells in columns], list(types))

    types = dict(next(items()))
    with open_text(path, encoding) as stream:
        outputs = re.findall(r"(?im)^\s*@outputs?\s+'?(.*?)'?\s*$", stream.read(2**22))
    schema = pa.schema(dict.fromkeys(types, pa.string()))
    kinds = {name: "category" for name in types if isinstance(types[name], list)}
    return Source("csv", schema, batches, list(types), target=[*types, *outputs][-1], kinds=kinds)
