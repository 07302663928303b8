"""Weka's ARFF files and KEEL's, which liac-arff reads."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import arff
import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.dialect import open_text
from upwell.files.reading import Reading
from upwell.files.source import Source
from upwell.tables.notations.inference import MISSING

_TYPED = re.compile(r"""(?im)^\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(\{.*\})?(.*)""")
_ROLE = re.compile(r"(?im)^\s*@(in|out)puts?\s+(.*?)\s*$")
_REMARK_OR_GAP = re.compile(r"""((['"])(?:\\.|[^\\])*?\2)|\s+%.*|(?<=[^\s,])(\s+)(?=[^\s,%])""")
_MEKA_LABELS = re.compile(r"(?im)^\s*@relation\s[^:\n]*:\s*(?-i:-C) (-?[1-9][0-9]*)")
_JAVA_DAY = re.compile(r"[yMd]+\W[yMd]+\W[yMd]+")
_FIELDS = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}


def _as_plain_arff(line: str) -> str:
    """Without what liac-arff lacks. Numbers and dates are strings, so that none changes."""
    if "%" in line or "\t" in line or " " in line:
        gap = " " if line.lstrip().startswith(("@", "{")) else ","
        line = _REMARK_OR_GAP.sub(lambda found: gap if found[3] else found[1] or "", line)
    line = re.sub(r"(?i)^\s*@relation\b.*", "@relation r", line.replace("<null>", "?"))
    return _TYPED.sub(
        lambda found: f"@attribute {found[1]} {found[2] or 'string'}", line.rstrip(", \r\n")
    )


def read_arff(path: Path, reading: Reading, target: str | None) -> Source:
    """Open a dense or sparse file, whose target is KEEL's, MEKA's or else the last attribute."""
    with open_text(path, reading.encoding) as stream:
        top, encoding = stream.read(2**22).replace("\r", "\n"), stream.encoding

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
        if re.match("(?i)numeric|real|integer", declared.get(name, "")):  # 007 is no code here.
            texts = pc.replace_substring_regex(texts, "^0+([0-9])", r"\1")
        if name not in levels:
            return texts.fill_null("?")
        return pa.DictionaryArray.from_arrays(pc.index_in(texts, levels[name]), levels[name])

    types = dict(next(items()))
    roles = {role.lower(): names for role, names in _ROLE.findall(top)}
    declared = {name.strip("'\""): kind for name, _, kind in _TYPED.findall(top)}
    count = int(meka[1]) if (meka := _MEKA_LABELS.search(top)) else -1
    outputs = [*types][:count] if count > 0 else [*types][count:]
    target = roles.get("out", ",".join(outputs)).strip("'")
    inputs = set(re.split(r"'?\s*,\s*'?", roles.get("in", "").strip("'")))
    levels = {
        name: pa.array(dict.fromkeys(each), pa.string())
        for name, each in types.items()
        if isinstance(each, list) and (name != target or {*each} & {*MISSING})
    }
    schema = pa.schema({name: column(name, []).type for name in types})
    written = [name for name in types if name not in levels]
    carried = [name for name in types if inputs <= {*types} - {name} and name != target]
    dated = {name: day[0] for name in declared if (day := _JAVA_DAY.search(declared[name]))}
    days = {n: re.sub("[yMd]+", lambda run: _FIELDS.get(run[0], "%b"), dated[n]) for n in dated}
    return Source("csv", schema, batches, written, days=days, carried=carried, target=target)
