"""The real pictures or spectra of an input, and the output that adds new ones to them."""

import shutil
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import has_fit_parameter

from upwell.files.atomic import atomic_write, check_output
from upwell.files.class_folders import PICTURE_SUFFIXES, SPECTRUM_SUFFIXES, folder_name
from upwell.files.images import read_pictures, write_synthetic_picture
from upwell.files.npz import write_arrays
from upwell.files.spectra import SpectrumReader
from upwell.files.spectra_n42 import write_n42
from upwell.files.spectra_npz import FIELDS, decoded
from upwell.runtime.types import Indices

Arrays = dict[str, NDArray]
Sampler = Any
"""Any of upwell's samplers, which this layer may not import."""
_FILE_SUFFIXES = PICTURE_SUFFIXES | SPECTRUM_SUFFIXES | {".parquet", ".xlsx", ".xls", ".gz"}


class PictureSet:
    """The real pictures in a folder, with their classes."""

    domain, groups = "image", None

    def __init__(self, path: Path) -> None:
        pictures = read_pictures(path)
        real = _real_rows(pictures.synthetic, path)
        self.path, self.files = path, pictures.files[real]
        self.X, self.y = pictures.pixels[real], pictures.labels[real]
        self.per_row: dict[str, NDArray] = {}

    def resample(self, sampler: Sampler, output: Path) -> None:
        """Fit `sampler`, and write a folder like the input, or an npz file."""
        _check_destination(self.path, output, "Pictures", [".npz"])
        X, y = sampler.fit_resample(self.X, self.y)
        with atomic_write(output) as draft:
            if output.suffix.lower() == ".npz":
                arrays = {"X": X, "y": y, "synthetic": sampler.synthetic_mask_}
                write_arrays(draft, arrays, compress=True)
                return
            _copy_files(self.files, self.path, draft)
            parents = sampler.follow_seeds(self.files)
            for number, row in enumerate(range(len(self.X), len(X)), start=1):
                name = f"synthetic_{number:05d}_from_{Path(parents[row]).stem[:80]}.png"
                write_synthetic_picture(_unused(draft / y[row] / name), X[row])


class SpectrumSet:
    """The real spectra in a file or folder, with their classes."""

    def __init__(self, reader: SpectrumReader, target: str | None) -> None:
        self.path, self.spectra, self.arrays = reader.path, reader.read(), reader.arrays
        self.real = _real_rows(self.spectra.synthetic, self.path)
        self.X, self.y = self.spectra.counts[self.real], self._classes(target)[self.real]
        self.files = self.spectra.files[self.real]
        self.groups, self.per_row = self._groups(), self._live_times()
        # Fractions, as in simulated files, are no counts and have no counting noise to respect.
        self.domain = "table" if (self.X % 1).any() else "spectra"

    def _classes(self, target: str | None) -> NDArray:
        spectra, path = self.spectra, self.path
        choices = {name: a for name, a in self.arrays.items() if a.shape == spectra.files.shape}
        if not self.arrays:
            choices = {} if spectra.labels is None else {"label": spectra.labels}
            choices.update(title=spectra.titles, kind=spectra.kinds, detector=spectra.detectors)
        if (target or "label") in choices:
            return decoded(choices[target or "label"])
        if len(spectra.counts) == 1:
            raise ValueError(f"{path} holds one spectrum. Give one subfolder of them per class.")
        problem = f"has no field {target!r}" if target else "does not give each spectrum's class"
        raise ValueError(
            f"{path} {problem}. Sort the files into one subfolder per class, or give --target one "
            f"of: {', '.join(choices)}."
        )

    def _groups(self) -> NDArray | None:
        """The records of one file belong together, unless a class is all in one file."""
        stated = self.arrays.get("group")
        if stated is not None and stated.shape == self.spectra.files.shape:
            return stated[self.real]
        fewest = min(len(set(self.files[self.y == label])) for label in np.unique(self.y))
        return self.files if fewest > 1 and len(set(self.files)) < len(self.files) else None

    def _live_times(self) -> dict[str, NDArray]:
        """One spectrum without a time must not cost the others theirs."""
        seconds = self.spectra.duration[self.real]
        known = seconds > 0
        if not known.any():
            return {}
        if not known.all():
            row = self.real[known.argmin()]
            file = self.spectra.files[row]
            where = file if self.path.is_dir() else f"row {row} (counting from 0) of {file}"
            warnings.warn(
                f"The live time is missing for {np.sum(~known):,} of {len(seconds):,} spectra, "
                f"first in {where}. Each is taken to be as long as is usual in its class or, if "
                "that has no times, in the others.",
                stacklevel=2,
            )
        times = pd.Series(seconds).where(known)
        usual = times.groupby(self.y).transform("median").fillna(times.median())
        return {"live_time": np.where(known, seconds, usual)}

    def resample(self, sampler: Sampler, output: Path) -> None:
        """Fit `sampler`, and write an N42 file, an npz file, or a folder per class."""
        _check_destination(self.path, output, "Spectra", [".n42", ".npz"])
        per_row = self.per_row if has_fit_parameter(sampler, "live_time") else {}
        counts, labels = sampler.fit_resample(self.X, self.y, **per_row)
        parents, new = sampler.follow_seeds(self.real), sampler.synthetic_mask_
        facts = {name: getattr(self.spectra, name)[parents] for name in FIELDS}
        timed = self.real[sampler.length_indices_] if per_row else parents
        facts |= {name: getattr(self.spectra, name)[timed] for name in ("live_time", "real_time")}
        facts["titles"] = np.where(new, "", facts["titles"])
        facts |= {"counts": counts, "labels": labels, "synthetic": new}
        with atomic_write(output) as draft:
            if output.suffix.lower() == ".n42":
                write_n42(draft, energy_edges=self.spectra.energy_edges, **facts)
            elif output.suffix.lower() == ".npz":
                write_arrays(draft, self._npz_arrays(facts, parents, timed), compress=True)
            else:
                self._write_folder(draft, facts)

    def _write_folder(self, output: Path, facts: dict[str, NDArray]) -> None:
        parts = {"synthetic.n42": facts["synthetic"]}
        subfolders = [Path(file).relative_to(self.path).parts[:1] for file in self.files]
        if in_class_folders := subfolders == [(label,) for label in self.y]:
            _copy_files(self.files, self.path, output)
        else:
            parts["measured.n42"] = ~facts["synthetic"]
        for label in np.unique(facts["labels"]):
            folder = output / (str(label) if in_class_folders else folder_name(str(label)))
            folder.mkdir(parents=True, exist_ok=True)
            for name, wanted in parts.items():
                if (rows := wanted & (facts["labels"] == label)).any():
                    own = {field: values[rows] for field, values in facts.items()}
                    write_n42(_unused(folder / name), energy_edges=self.spectra.energy_edges, **own)

    def _npz_arrays(self, facts: Arrays, parents: Indices, timed: Indices) -> Arrays:
        arrays = {"label": facts["labels"], "live_time_s": facts["live_time"]}
        for field, (name, blank) in FIELDS.items():
            if (pd.notna(facts[field]) & (facts[field] != blank)).any():
                arrays[name] = facts[field]
        if self.groups is not None:
            arrays["group"] = self.groups[np.searchsorted(self.real, parents)]
        # The input's arrays win, so that `label` survives a --target that names another.
        for name, values in self.arrays.items():
            per_row = values.shape[:1] == self.spectra.files.shape
            rows = timed if name in ("live_time_s", "real_time_s") else parents
            arrays[name] = values[rows] if per_row else values
        if self.spectra.energy_edges is not None:
            arrays["energy_edges_kev"] = self.spectra.energy_edges
        return arrays | {"counts": facts["counts"], "synthetic": facts["synthetic"]}


def _real_rows(synthetic: NDArray[np.bool_], path: Path) -> NDArray[np.intp]:
    """Synthetic rows must be neither scored nor used as parents."""
    if synthetic.all():
        raise ValueError(f"Everything in {path} is marked synthetic. Give the real data.")
    if synthetic.any():
        message = f"{synthetic.sum():,} items in {path} are marked synthetic and were left out."
        warnings.warn(message, stacklevel=2)
    return np.flatnonzero(~synthetic)


def _check_destination(source: Path, output: Path, what: str, suffixes: list[str]) -> None:
    check_output(output, source)
    is_file = str(output) == "-" or output.is_file() or output.suffix.lower() in _FILE_SUFFIXES
    if is_file and output.suffix.lower() not in suffixes:
        raise ValueError(f"{what} go to a folder or an {' or '.join(suffixes)} file, not {output}.")
    if output.is_dir() and any(output.iterdir()):
        raise ValueError(f"The folder {output} is not empty. Name a new or empty folder.")


def _copy_files(files: Iterable[str], source: Path, destination: Path) -> None:
    """Copy files byte for byte, each to the same place under `destination` as under `source`."""
    for file in dict.fromkeys(files):
        copy = destination / Path(file).relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _unused(path: Path) -> Path:
    """`path`, or a name like it if a real file has taken it."""
    return _unused(path.with_stem(f"{path.stem}_")) if path.exists() else path
