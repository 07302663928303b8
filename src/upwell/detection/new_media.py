"""New spectra or pictures, unlabelled, brought to the channels or the size of a model's."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from upwell.files.class_folders import PICTURE_SUFFIXES, SPECTRUM_SUFFIXES, walk
from upwell.files.images import read_picture
from upwell.files.source import BATCH_BYTES, Source, regroup
from upwell.files.spectra import Spectra, SpectrumReader
from upwell.files.spectra_rebin import rebin
from upwell.models.rare.classifier import RareClassifier
from upwell.runtime.types import Floats, Indices
from upwell.synthesis.domain import PerRow

_CELLS = "cells"
"""The column that carries each picture or spectrum, and is not written."""


class NewMedia:
    """A row for each picture or spectrum, read a file at a time."""

    rows, has_decimal_comma = None, False

    def __init__(self, model: RareClassifier, path: Path, format: str) -> None:
        self.model, self.layout, self.path, self.format = model, model.layout_, path, format
        what = "pictures" if self.layout.pixel_bits else "spectra"
        suffixes = PICTURE_SUFFIXES if self.layout.pixel_bits else SPECTRUM_SUFFIXES
        everything = list(walk(path)) if path.is_dir() else [path]
        self.files = [f for f in everything if f == path or f.suffix.lower() in suffixes]
        if not self.files:
            raise ValueError(f"The model needs {what}, and {path} holds none.")
        if others := set(everything) - set(self.files):
            message = f"Skipped {len(others):,} file(s) that are no {what}, such as {min(others)}."
            warnings.warn(message, stacklevel=2)
        self.source = Source("csv", pa.schema([("file", pa.string())]), self.batches)

    def batches(self) -> Iterator[pa.Table]:
        return regroup(filter(None, map(self._read, self.files)), BATCH_BYTES)

    def _read(self, file: Path) -> pa.Table | None:
        name = file.relative_to(self.path).as_posix() if self.path.is_dir() else file.name
        if bits := self.layout.pixel_bits:
            pixels = read_picture(file, self.layout.row_shape, bits)
            return pa.table({"file": [name], _CELLS: [pixels.ravel()]})
        reader = SpectrumReader(file, None)
        if file != self.path and file.suffix.lower() == ".txt" and not reader.can_read(file):
            warnings.warn(f"Skipped {file}, which is no spectrum.", stacklevel=2)
            return None
        spectra = reader.read()
        seconds = spectra.duration
        if self.layout.live_time and not (seconds > 0).all():
            raise ValueError(f"{file} states no live time, and the model works on count rates.")
        return pa.table(
            {
                "file": [name] * len(seconds),
                "spectrum": np.arange(1, len(seconds) + 1),
                "title": spectra.titles.tolist(),
                "live_time": pa.array(seconds.astype(float), from_pandas=True),
                _CELLS: list(self._on_channels(spectra, file)),
            }
        )

    def _on_channels(self, spectra: Spectra, file: Path) -> Floats:
        own, wanted = spectra.energy_edges, self.layout.energy_edges
        counts, count = spectra.counts.astype(float), self.model.n_features_in_
        if own is None or wanted is None:
            if counts.shape[1] != count:
                raise ValueError(
                    f"{file} has {counts.shape[1]:,} channels and the model {count:,}. "
                    "Both need an energy calibration to be matched."
                )
            return counts
        counts = np.stack([rebin(row, own, wanted) for row in counts])
        # Where the ranges differ, what was not measured is missing, and not 0. So are the end
        # channels of both, which hold the counts beyond the range.
        if abs(own[0] - wanted[0]) > wanted[1] - wanted[0]:
            counts[:, wanted[:-1] < max(own[0], wanted[1])] = np.nan
        if abs(own[-1] - wanted[-1]) > wanted[-1] - wanted[-2]:
            counts[:, wanted[1:] > min(own[-2], wanted[-2])] = np.nan
        return counts

    def features(self, stored: pa.Table, rows: Indices) -> tuple[Floats, PerRow]:
        X = stored[_CELLS].combine_chunks().flatten().to_numpy().reshape(len(stored), -1)
        return X, {name: stored[name].to_numpy() for name in self.model.features_.needs}

    def as_written(self, stored: pa.Table) -> pa.Table:
        return stored.drop_columns(_CELLS)
