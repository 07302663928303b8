"""Weka's ARFF files and KEEL's, which liac-arff reads."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import arff
import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.encodings import find_encoding, open_text
from upwell.files.reading import Reading
from upwell.files.source import Source

_TYPED = re.compile(r"""(?i)^\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(\{.*\})?.*""")
_ROLE = re.compile(r"(?im)^\s*@(in|out)puts?\s+(.*?)\s*$")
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
            yield pa.table(list(map(column, types, zip(*batch, strict=True))), schema=schema)

    def column(name: str, cells: Sequence[str | None]) -> pa.Array:
        """A declared level is a value, even if it is spelled NA."""
        texts = pa.array(cells, pa.string())
        if name not in levels:
            return texts.fill_null("?")
        return pa.DictionaryArray.from_arrays(pc.index_in(texts, levels[name]), levels[name])

    types = dict(next(items()))
    with open_text(path, encoding) as stream:
        roles = {role.lower(): names for role, names in _ROLE.findall(stream.read(2**22))}
    target = roles.get("out", [*types][-1]).strip("'")
    inputs = set(re.split(r"'?\s*,\s*'?", roles.get("in", "").strip("'")))
    nominal = (name for name in types if isinstance(types[name], list) and name != target)
    levels = {name: pa.array(dict.fromkeys(types[name]), pa.string()) for name in nominal}
    schema = pa.schema({name: column(name, []).type for name in types})
    written = [name for name in types if name not in levels]
    carried = [name for name in types if inputs <= {*types} - {name} and name != target]
    return Source("csv", schema, batches, written, carried=carried, target=target)
