"""From the user's rows to the blend's matrix: the encoder's columns, missing cells and words."""

import re
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from upwell.models.features import Features
from upwell.models.rare.arrays import Rows, side_by_side
from upwell.models.rare.level_rates import (
    FoldRates,
    LevelRates,
    learn_rates,
    level_keys,
    minority_targets,
)
from upwell.models.rare.normal_scores import learn_knots, normal_scores
from upwell.models.rare.timings import Timing, find_timings
from upwell.models.rows import LabelledRows
from upwell.runtime.threads import run_all, serial_blas
from upwell.runtime.types import Floats, Indices, TableLike, Vector
from upwell.synthesis.domain import PerRow
from upwell.tables.columns import CarriedColumn, CategoryColumn, Column
from upwell.tables.encoding import Encoder
from upwell.tables.forms import to_core
from upwell.tables.kinds import CONTINUOUS, INTEGER, TEXT
from upwell.tables.rules.expressions import DAY
from upwell.tables.series import split_columns, to_arrow, to_text
from upwell.tables.signatures import find_equal_pairs
from upwell.tables.table import Table, count_rows, take_rows

HASHED_WORDS = 2**20
# Model files hold these hashes, so no setting may change, or be left to a default that might.
_HASHER = HashingVectorizer(
    lowercase=True,
    token_pattern=r"(?u)\b\w\w+\b",
    n_features=HASHED_WORDS,
    alternate_sign=False,
    norm=None,
    binary=True,
    dtype=np.float32,
)
_LEAST_TEXTS = 2
"""A word in fewer training texts teaches nothing, and may be a name or an id."""
_SERIAL_NUMBER = re.compile(r"(?a)\w+ \d+|(?=.*\d)([A-Z]:|\.+)?[\w#/\\-]+(\.\w+){0,2}")
_LARGEST_SCALE, _HIDDEN_SHARE = 1e6, 0.3
_TOLERANCES = np.array([1e-7, 1e-3])
_FAR = 20
"""Standard deviations."""
_CHUNK_ROWS, _CHECKED_ROWS, _MANY_ROWS = 4096, 200, 10


@dataclass(frozen=True)
class Vocabulary:
    """TF-IDF of one column of free text. Words are kept only as their hashes."""

    position: int
    hashes: Indices
    idf: Vector

    @classmethod
    def learn(cls, X: Any, position: int) -> Self:
        cells = _cells(X, position)
        hashes, texts = np.unique(_HASHER.transform(cells).indices, return_counts=True)
        kept = (texts >= _LEAST_TEXTS) & (not _are_serial_numbers(cells))
        return cls(position, hashes[kept], 1 + np.log(len(X) / texts[kept], dtype=np.float32))

    def transform(self, X: Any) -> sp.csr_array:
        return normalize(word_marks(X, self.position)[:, self.hashes] @ sp.diags_array(self.idf))

    def held_out(self, rows: int) -> Self:
        """Without the words that any one of the training `rows` could take out of it."""
        texts = np.rint(rows / np.exp(self.idf - 1))
        return replace(self, idf=self.idf * (texts > _LEAST_TEXTS))


def word_marks(X: Any, position: int) -> sp.csr_array:
    """For each text of a column, a 1 at the hash of each of its words."""
    return sp.csr_array(_HASHER.transform(_cells(X, position)))


def _are_serial_numbers(cells: list[str]) -> bool:
    """Such as INV-2023-0041, "case 7" or ill/7.png. Their parts tell how a row was filed."""
    filled = list(filter(None, cells))
    serials = set(filter(_SERIAL_NUMBER.fullmatch, filled))
    return len(serials) > len(filled) / 2


def _cells(X: Any, position: int) -> list[str]:
    column = split_columns(to_core(X, by_column=True)[0])[position]
    array = to_arrow(column)
    nested = array is not None and pa.types.is_nested(array.type)  # lists and records are not words
    return [""] * len(column) if nested else to_text(column).fill_null("").to_pylist()


def _agreement(pair: Floats, patchy: bool) -> Floats:
    """Whether two columns agree to 32 bits, and whether nearly. A half where one is missing."""
    gaps = np.abs(pair - pair[:, ::-1])
    if patchy:
        gaps[np.random.default_rng(0).random(len(gaps)) < _HIDDEN_SHARE] = np.nan
    return np.where(np.isnan(gaps), 0.5, gaps < _TOLERANCES * np.abs(pair))


@dataclass(frozen=True)
class BlendFeatures(Features):
    """The encoder's columns, flags, timings, normal scores, rates and words."""

    encoder: Encoder
    flagged: Indices
    """The encoder's columns that get a flag. It makes a missing cell exactly 0."""
    vocabularies: list[Vocabulary]
    timings: list[Timing]
    rates: dict[int, LevelRates]
    """By the position of their column."""
    knots: dict[int, Floats]
    """Likewise, for a column's normal scores."""
    pairs: Indices
    """The positions of two columns each, which mark the minority by being equal."""
    patchy: bool = False
    """Whether some rows hide if they are, so that a model learns to do without knowing."""

    @classmethod
    def learn(cls, rows: LabelledRows, encode: bool = True) -> Self:
        encoded = Features.learn(rows, encode)
        matrix, encoder = encoded.of(rows.X, rows.domain_values), encoded.encoder
        assert encoder is not None
        flagged, vocabularies, rates, knots = np.empty(0, np.intp), [], {}, {}
        pairs = np.empty((0, 2), np.intp)
        if not sp.issparse(matrix):
            gappy = np.flatnonzero((matrix == 0).any(axis=0))
            # A category's columns are all missing together, and one flag serves them.
            patterns = {(matrix[:, j] == 0).tobytes(): j for j in gappy}
            flagged = np.array(sorted(patterns.values()), np.intp)
            texts = [j for j, kind in enumerate(encoder.columns_.values()) if kind == TEXT]
            vocabularies = [Vocabulary.learn(rows.X, j) for j in texts]
            vocabularies = [each for each in vocabularies if len(each.hashes)]
            if rows.domain.shown_by_column:
                rates = learn_rates(rows, encoder, matrix)
                undated = np.setdiff1d(encoder.measured, list(encoder.date_spans_))
                positions = encoder.owners[undated]
                numbers = encoder.measurements(rows.X, positions.tolist())
                knots = learn_knots(numbers, positions.tolist())
                minority = rows.codes != rows.counts.argmax()
                pairs = positions[find_equal_pairs(numbers, minority, np.arange(len(positions)))]
        if not matrix.shape[1] and not vocabularies:
            raise ValueError("No column is left to learn from: all are ids, times or constant.")
        return cls(
            **vars(encoded),
            flagged=flagged,
            vocabularies=vocabularies,
            timings=find_timings(rows),
            rates=rates,
            knots=knots,
            pairs=pairs,
        )

    @property
    def further_readers(self) -> dict[int, Column]:
        """By position, the columns that are read beside the encoder's."""
        times = {each.position: each.reader for timing in self.timings for each in timing.columns}
        return {**times, **{each.position: CarriedColumn(TEXT) for each in self.vocabularies}}

    @cached_property
    def unused(self) -> list[Hashable]:
        names = list(self.encoder.columns_)
        used = [names[j] for j in self.further_readers]
        return [name for name in super().unused if name not in used]

    @property
    def owners(self) -> Indices:
        """For each feature, the position of the column that it comes from."""
        words = [np.full(len(each.hashes), each.position) for each in self.vocabularies]
        times = [[each.columns[-1].position] * (2 if each.cycle else 1) for each in self.timings]
        rated = [[j] * each.rates.shape[1] for j, each in self.rates.items()]
        own, scored = self.encoder.owners, np.array([*self.knots], np.intp)
        return np.concatenate(
            [own, own[self.flagged], *times, scored, self.pairs.ravel(), *rated, *words]
        )

    def fold_rates(self, rows: LabelledRows, folds: Indices) -> FoldRates | None:
        if not self.rates:
            return None
        keys = [level_keys(rows.X, j, self.encoder) for j in self.rates]
        stop = len(self.owners) - sum(len(each.hashes) for each in self.vocabularies)
        return FoldRates(keys, minority_targets(rows), rows.weights, folds, stop)

    def held_out(self, rows: LabelledRows) -> Rows:
        """The training rows' matrix if each were new. They know more of their own words."""
        vocabularies = [each.held_out(len(rows)) for each in self.vocabularies]
        return replace(self, vocabularies=vocabularies).of(rows.X, rows.domain_values)

    def warn_of_lost_columns(self, X: TableLike, typical: Vector) -> None:
        """One row's empty cell or new level is normal. A whole column's is a fault in the input."""
        encoder, rows = self.encoder, count_rows(X)
        if rows < _MANY_ROWS or encoder.sparse_ or not self.domain.shown_by_column:
            return
        matrix = encoder.encode(X := take_rows(X, np.arange(0, rows, 1 + rows // _CHECKED_ROWS)))
        names, owners = list(encoder.columns_), encoder.owners
        seldom_filled = self.flagged[typical[len(owners) :][: len(self.flagged)] > 0]
        lost = [*np.setdiff1d(owners, [*owners[matrix.any(axis=0)], *owners[seldom_filled]])]
        times = (column for timing in self.timings for column in timing.columns)
        lost += [each.position for each in times if np.isnan(each.ticks(Table.open(X))).all()]
        lost += [each.position for each in self.vocabularies if not each.transform(X).nnz]
        problems = dict.fromkeys(lost, "is empty, or is not written as in training")
        far = owners[np.median(np.abs(matrix), axis=0) > _FAR].tolist()
        far = [j for j in far if encoder.columns_[names[j]] in (CONTINUOUS, INTEGER)]
        problems |= dict.fromkeys(far, "is mostly far from its values in training. Check its unit")
        for time in (each.columns[0] for each in self.timings if each.cycle == DAY):
            if not np.nansum(time.seconds(Table.open(X)) % DAY):
                problems.setdefault(time.position, "has no times of day, which the model uses")
        for j, problem in problems.items():
            warnings.warn(f"Column {names[j]!r} {problem}.", stacklevel=2)
        hot = matrix * encoder.scale_ + encoder.offset_ > 0.5
        for j, reader in (encoder.readers_ or {}).items():
            if isinstance(reader, CategoryColumn) and reader.width > 1:
                filled, known = np.any([matrix[:, owners == j], hot[:, owners == j]], axis=2)
                if 2 * known[filled].sum() < filled.sum() >= _MANY_ROWS:
                    message = f"Most values of column {names[j]!r} are new. Training had"
                    warnings.warn(f"{message} {list(reader.levels)}.", stacklevel=2)

    def score(
        self, score: Callable[[Rows, PerRow], Floats], width: int, X: TableLike, per_row: PerRow
    ) -> Floats:
        """Encode and score a chunk at a time, so that memory does not grow with the rows."""
        scores = np.empty((count_rows(X), width))
        values = self.domain.check_per_row(per_row, len(scores), X)

        def fill(start: int) -> None:
            chunk = np.arange(start, min(start + _CHUNK_ROWS, len(scores)))
            own = {name: each[chunk] for name, each in values.items()}
            scores[chunk] = score(self.of(take_rows(X, chunk), own), own)

        with serial_blas():
            run_all(fill, range(0, len(scores), _CHUNK_ROWS))
        return scores

    def of(self, X: Any, per_row: PerRow, owner: str = "the model") -> Rows:
        """`X` must have been through `match`, or have the training rows' columns."""
        matrix = super().of(X, per_row, owner)
        if sp.issparse(matrix):
            # The encoder's scales would make a rare word as heavy as a telling one.
            parts = [matrix @ sp.diags_array(self.encoder.scale_.clip(max=_LARGEST_SCALE))]
        else:
            parts = [matrix, matrix[:, self.flagged] == 0]
            parts += [np.nan_to_num(each.transform(Table.open(X))) for each in self.timings]
            if self.knots:
                numbers = self.encoder.measurements(X, list(self.knots))
                parts.append(normal_scores(numbers, self.knots.values()))
            for pair in self.pairs.tolist():
                parts.append(_agreement(self.encoder.measurements(X, pair), self.patchy))
            parts += [r.of(level_keys(X, j, self.encoder)) for j, r in self.rates.items()]
            parts += [each.transform(X) for each in self.vocabularies]
        return side_by_side(parts)
