"""A labelled table file: its text read as values, and new rows written like the real ones."""

import re
import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upwell.files.header import column_at
from upwell.files.multilabel import RAREST_LABEL, count_label_sets, label_marks_in, not_flagged
from upwell.files.reading import Reading
from upwell.files.source import SYNTHETIC, Source, find_name, provenance_columns, refuse_resampled
from upwell.runtime.types import Indices
from upwell.synthesis.multilabel import LabelSets
from upwell.tables import kinds
from upwell.tables.labels import plainly
from upwell.tables.names import listed, loosely
from upwell.tables.notations.base import Typed, Written, is_text
from upwell.tables.notations.dates import Date
from upwell.tables.notations.inference import MISSING, Doubt, Hints, as_words, infer_all
from upwell.tables.notations.numerals import Number

_TOTALS = r"((grand |sub)?total[es]?|totaal|sum|summe|gesamt|average|mean|mittelwert|moyenne):?"


class TableFile:
    """The real rows of `source`, with the class in the column `target` if they are `labelled`."""

    def __init__(
        self, source: Source, target: str | None, reading: Reading, labelled: bool = True
    ) -> None:
        self.source, self.reading = _real_rows(source, reading.all_real), reading
        if not (target := target or source.target) and labelled:
            raise ValueError(f"Name the column of classes with --target. {self._choices()}")
        self.target = ""
        self.label_sets: LabelSets | None = None
        if labelled and (labels := self._label_columns(str(target))):
            self.source = replace(self.source, carried=[*self.source.carried, *labels])
            self.target = RAREST_LABEL
        elif target and not source.labels:
            self.target = self.find(target)
        self.as_text = {self.find(name) for name in reading.text or ()}
        features = (n for n in source.nominal if n not in (self.target, *self.source.carried))
        self.column_kinds: dict[Hashable, str] = dict.fromkeys(features, kinds.CATEGORY)
        self.column_kinds |= {self.feature(n): k for n, k in (reading.column_kinds or {}).items()}
        self.written: dict[str, Written] = {}
        """The columns of text, once `read` has seen a sample of them."""
        if self.target == RAREST_LABEL:
            self.label_sets = count_label_sets(self.batches(), labels)

    def _label_columns(self, target: str) -> Sequence[str]:
        """The columns of a multi-label target such as "a,b,c", or none."""
        if "," not in target or loosely(target) in map(loosely, self.source.schema.names):
            return self.source.labels
        return list(dict.fromkeys(self.find(name.strip()) for name in target.split(",")))

    def _choices(self) -> str:
        if self.source.has_header:
            return f"There are: {listed(self.source.schema.names, 20)}."
        return (
            "The file seems to have no header: give a column's number from 1, or `last`. "
            "If its first row does hold names, pass --header."
        )

    def find(self, name: str) -> str:
        """The column that the user means by `name`, which may be its position."""
        names = self.source.schema.names
        twins = [each for each, cell in self.source.headings.items() if cell.strip() == name]
        if len(twins) > 1:
            raise ValueError(f"Several columns are named {name!r}. Choose from {listed(twins)}.")
        if loosely(name) not in map(loosely, names):
            if (at := column_at(name, len(names))) is not None:
                return names[at]
            if not self.source.has_header:
                raise ValueError(f"There is no column {name!r}. {self._choices()}")
        return find_name(name, names)

    def feature(self, name: Hashable) -> Hashable:
        """What a sampler calls the column: its name, or its position in an array."""
        array = self.source.array
        column = str(name) if array and name in array.names else self.find(str(name))
        if column == self.target:
            raise ValueError(f"{column!r} is the target, which takes no --kind and no --bounds.")
        if array and column not in array.names:
            raise ValueError(f"New rows copy {column!r} from their parent, so it takes no option.")
        return array.names.index(column) if array else column

    def batches(self) -> Iterator[pa.Table]:
        """The rows as the file stores them and, with several labels, each row's rarest."""
        last = None
        for last in filter(len, self.source.batches()):
            if sets := self.label_sets:
                classes = sets.classes(label_marks_in(last, list(map(str, sets.names))))
                last = last.append_column(RAREST_LABEL, pa.array(classes, pa.string()))
            yield last
        if last is None:
            raise ValueError("The table has a header but no rows.")
        for name in set(self.source.written) - self.as_text:
            cell = last[name][-1].as_py() or ""
            totals = re.fullmatch(_TOTALS, loosely(cell))
            if totals and 0 < pc.index(last[name], cell).as_py() == len(last) - 1:  # Only there.
                raise ValueError(
                    f"The last row has {cell!r} in column {name!r}, so it seems to hold "
                    f"totals. Delete it, or pass --text {name!r} if it is a real row."
                )

    def read(self, stored: pa.Table, positions: Indices) -> pa.Table:
        """Learn how `stored`, the file's rows at `positions`, is written, and return its values."""
        reading, columns = self.reading, {}
        missing = tuple(marker.strip() for marker in reading.missing or ())
        for name in (field.name for field in stored.schema if is_text(field.type)):
            texts = stored[name].combine_chunks().cast(pa.string())
            numeric = self.column_kinds.get(name) in (kinds.CONTINUOUS, kinds.INTEGER)
            if name in self.as_text or (name == self.target and name not in self.source.written):
                self.written[name] = as_words(texts, missing)
            else:
                day = self.source.days.get(name) or reading.date_format
                columns[name] = texts, Hints(missing, reading.decimal, day, numeric)
        semicolons = getattr(self.source.details, "separator", None) == ";"
        for name, found in infer_all(columns, point_is_usual=not semicolons).items():
            self.written[name] = self._settle(name, found, columns[name][0], missing)
        values = {name: each.values for name, each in self.written.items()}
        typed = with_columns(stored, values)
        self._check_classes(typed[self.target].combine_chunks(), positions)
        return typed

    def _settle(
        self, name: str, found: Written | Doubt, texts: pa.Array, missing: Sequence[str]
    ) -> Written:
        """Classes, categories and ids are words, unless their values say all that they do."""
        is_target = name == self.target
        levels = is_target or self.column_kinds.get(name) in (kinds.CATEGORY, *kinds.CARRIED)
        if isinstance(found, Doubt):
            if name in self.source.written and not levels:
                raise ValueError(f"In column {name!r}, {found}. For words, pass --text {name!r}.")
        elif not levels or (
            found.notation.lossless(texts) is not None
            and not (is_target and pa.types.is_temporal(found.values.type))
        ):
            return found
        return as_words(texts, [*missing, *MISSING])

    def _check_classes(self, labels: pa.Array, positions: Indices) -> None:
        unlabelled = pc.is_null(labels, nan_is_null=True).to_numpy(zero_copy_only=False)
        if unlabelled.any():
            raise ValueError(
                f"Data row {positions[unlabelled].min() + 1:,} has no class in column "
                f"{self.target!r}. Fill it in, or delete the row if it holds totals, units or a "
                f"note. If a class is named like a missing cell, pass --text {self.target!r}."
            )
        if self.target in self.as_text or not is_text(labels.type):
            return
        # Words in a row of units or a repeated header would pass for marks, and it for a class.
        typed = [each for each in self.written.values() if isinstance(each.notation, Typed)]
        for label, count in Counter(labels.to_pylist()).items():
            if count > 1 and label != self.target:
                continue
            row = pc.index(labels, label).as_py()
            marks = sum(each.texts[row].as_py() in each.notation.marks for each in typed)
            names = sum(each.texts[row].as_py() == name for name, each in self.written.items())
            if names > 1 or (count == 1 and 2 * marks > len(typed)):
                raise ValueError(
                    f"Data row {positions[row] + 1:,} seems to hold units or the header again. "
                    f"Delete it, or pass --text {self.target!r} if {label!r} is a class."
                )

    def labels(self, typed: pa.Table) -> np.ndarray:
        """The class of each row."""
        labels = typed[self.target].to_numpy()
        if self.target not in self.as_text:
            return labels
        # The user says that labels such as "Co" and "CO" are classes, so they are told apart.
        names, codes = np.unique(labels, return_inverse=True)
        plain = [plainly(name) for name in names]
        twins = [plain[:i].count(each) for i, each in enumerate(plain)]
        return (names + [f" ({n + 1})" if n else "" for n in twins])[codes]

    def features(self, typed: pa.Table, aside: Sequence[str] = ()) -> pa.Table:
        """The columns to learn from. Words come as dictionaries, so that none is read again."""
        left_out = {self.target, *aside, *self.source.carried}
        filled = (name for name in typed.column_names if typed[name].null_count < len(typed))
        if not (names := [name for name in filled if name not in left_out]):
            raise ValueError(
                f"The table has no values beside the classes in {self.target!r}. "
                "If its cells were not told apart, pass --separator."
            )
        words = {name: typed[name].dictionary_encode() for name in self.as_text & set(self.written)}
        return with_columns(typed, words).select(names)

    @cached_property
    def local_times(self) -> dict[str, pa.Array]:
        """Times with an offset from UTC, as text, since their values lack the clock's hour."""
        return {
            name: notation.cells(each.texts)
            for name, each in self.written.items()
            if isinstance(notation := each.notation, Date) and notation.zone
            if notation.pattern.startswith("%Y") and notation.lossless(each.texts) is None
        }

    def with_instants(self, rows: pa.Table) -> pa.Table:
        """`rows` with values in place of the `local_times`."""
        names = self.local_times.keys() & set(rows.column_names)
        values = {n: self.written[n].notation.parse(rows[n].combine_chunks()) for n in names}
        return with_columns(rows, values)

    def remark(self, name: str) -> str:
        """What a user may want to check about how a column was read."""
        if name not in self.written:
            return ""
        notation = self.written[name].notation
        said = [notation.pattern] if isinstance(notation, Date) else []
        if isinstance(notation, Number):
            said += ["decimal comma"] * (notation.point == "," and not notation.whole)
            said += [f"in {notation.unit}"] * bool(notation.unit)
        return ", ".join(said + [f"keeping {listed(notation.marks, 5)}"] * bool(notation.marks))


def with_columns(table: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
    """`table` with some columns replaced, and its metadata kept."""
    if not columns:
        return table
    arrays = [columns.get(name, old) for name, old in zip(table.column_names, table, strict=True)]
    fields = [field.with_type(new.type) for field, new in zip(table.schema, arrays, strict=True)]
    return pa.table(arrays, schema=pa.schema(fields, table.schema.metadata))


def _real_rows(source: Source, all_real: bool) -> Source:
    """Leave out the rows that are marked as synthetic, and the columns of provenance."""
    if not (marks := provenance_columns(source.schema.names)):
        return source
    flag = next((name for name in marks if name.lower() == SYNTHETIC), "")
    if not (all_real or flag):
        refuse_resampled(marks)

    def real(table: pa.Table) -> pa.Table:
        return (table if all_real else table.filter(not_flagged(table, flag))).drop_columns(marks)

    rows, kept = sum((np.array([len(t), len(real(t))]) for t in source.batches()), np.zeros(2, int))
    if rows > kept:
        if not kept:
            raise ValueError("Every row is marked synthetic. Give the real data.")
        warnings.warn(f"{rows - kept:,} rows are marked synthetic and were left out.", stacklevel=3)
    return replace(
        source,
        schema=source.schema.empty_table().drop_columns(marks).schema,
        batches=lambda: map(real, source.batches()),
        written=[name for name in source.written if name not in marks],
        carried=[name for name in source.carried if name not in marks],
        rows=int(kept),
    )
