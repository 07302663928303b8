"""Spectrum files and folders as a command's input and output."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import has_fit_parameter

from upwell.cli.media_folders import copy_files, real_only, unused
from upwell.cli.methods import DEFAULT_METHOD, make_sampler
from upwell.files.atomic import atomic_write
from upwell.files.class_folders import SPECTRUM_SUFFIXES, folder_name
from upwell.files.npz import write_arrays
from upwell.files.spectra import Spectra, read_spectra
from upwell.files.spectra_n42 import write_n42
from upwell.files.spectra_npz import decoded, read_arrays

_NOT_WRITTEN = (SPECTRUM_SUFFIXES | {".parquet", ".xlsx"}) - {".n42"}


class SpectrumSet:
    """The real spectra in a file or folder, with their classes."""

    def __init__(self, path: Path, target: str | None) -> None:
        self.path, self.spectra = path, read_spectra(path)
        self.real = real_only(self.spectra.synthetic, path)
        self.arrays = read_arrays(path) if path.suffix.lower() == ".npz" else {}
        self.X = self.spectra.counts[self.real]
        self.y = _classes(self.spectra, self.arrays, target, path)[self.real]
        self.files = self.spectra.files[self.real]
        self.groups = self._groups(self.arrays.get("group"))
        self.live_time = self._known_times()
        names = [Path(file).relative_to(path).parts[:1] for file in self.files]
        self.in_class_folders = names == [(label,) for label in self.y]
        # Fractions, as in simulated files, are no counts and have no counting noise to respect.
        self.method = "spectra" if self.X.dtype.kind == "i" else DEFAULT_METHOD

    def _groups(self, stated: NDArray | None) -> NDArray | None:
        """The records of one file belong together, unless a class is all in one file."""
        if stated is not None and stated.shape == self.spectra.files.shape:
            return stated[self.real]
        fewest = min(len(set(self.files[self.y == label])) for label in np.unique(self.y))
        return self.files if fewest > 1 and len(set(self.files)) < len(self.files) else None

    def _known_times(self) -> NDArray | None:
        """One spectrum without a time must not cost the others theirs."""
        seconds = self.spectra.duration[self.real]
        known = seconds > 0
        if not known.any():
            return None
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
        return np.where(known, seconds, usual)

    def extras(self) -> dict[str, Any]:
        known = {"live_time": self.live_time, "groups": self.groups}
        extras = {name: values for name, values in known.items() if values is not None}
        return {"sampler": make_sampler(self.method), **extras}

    def resample(self, sampler: Any, output: Path) -> None:
        """Write an N42 file, an npz file, or a folder with one subfolder per class."""
        suffix = output.suffix.lower()
        if suffix in _NOT_WRITTEN or (output.is_file() and suffix not in (".n42", ".npz")):
            raise ValueError(f"Spectra go to an .n42 file, an .npz file or a folder, not {output}.")
        timed = {"live_time": self.live_time} if has_fit_parameter(sampler, "live_time") else {}
        counts, labels = sampler.fit_resample(self.X, self.y, **timed)
        seeds, new = sampler.follow_seeds(self.real), sampler.synthetic_mask_
        if suffix == ".n42":
            self._write_n42(output, counts, labels, seeds, new)
            return
        with atomic_write(output) as draft:
            if suffix == ".npz":
                self._write_npz(draft, counts, labels, seeds, sampler)
                return
            parts = {"synthetic.n42": new}
            if self.in_class_folders:
                copy_files(self.files, self.path, draft)
            else:
                parts["measured.n42"] = ~new
            for label in np.unique(labels):
                folder = draft / (str(label) if self.in_class_folders else folder_name(str(label)))
                for name, wanted in parts.items():
                    if (rows := wanted & (labels == label)).any():
                        folder.mkdir(parents=True, exist_ok=True)
                        file = unused(folder / name)
                        self._write_n42(file, counts[rows], labels[rows], seeds[rows], new[rows])

    def _write_n42(
        self, path: Path, counts: NDArray, labels: NDArray, seeds: NDArray, new: NDArray
    ) -> None:
        write_n42(
            path,
            counts,
            synthetic=new,
            live_time=self.spectra.live_time[seeds],
            real_time=self.spectra.real_time[seeds],
            energy_edges=self.spectra.energy_edges,
            labels=labels,
            titles=np.where(new, "", self.spectra.titles[seeds]),
            kinds=self.spectra.kinds[seeds],
        )

    def _write_npz(
        self, path: Path, counts: NDArray, labels: NDArray, seeds: NDArray, sampler: Any
    ) -> None:
        arrays = {"label": labels, "live_time_s": self.spectra.duration[seeds]}
        if self.groups is not None:
            arrays["group"] = sampler.follow_seeds(self.groups)
        # The input's arrays win, so that `label` survives a --target that names another.
        for name, values in self.arrays.items():
            per_row = values.shape[:1] == self.spectra.files.shape
            arrays[name] = values[seeds] if per_row else values
        arrays |= {"counts": counts, "synthetic": sampler.synthetic_mask_}
        if self.spectra.energy_edges is not None:
            arrays["energy_edges_kev"] = self.spectra.energy_edges
        write_arrays(path, arrays, compress=True)


def _classes(
    spectra: Spectra, arrays: dict[str, NDArray], target: str | None, path: Path
) -> NDArray:
    choices = {name: a for name, a in arrays.items() if a.shape == spectra.files.shape}
    if not arrays:
        choices = {"title": spectra.titles, "kind": spectra.kinds, "detector": spectra.detectors}
        if spectra.labels is not None:
            choices = {"label": spectra.labels} | choices
    if (target or "label") in choices:
        return decoded(choices[target or "label"])
    if len(spectra.counts) == 1:
        raise ValueError(f"{path} holds one spectrum. Give a folder with one subfolder per class.")
    problem = f"has no field {target!r}" if target else "does not say which class a spectrum is in"
    raise ValueError(
        f"{path} {problem}. Sort the files into one subfolder per class, or give --target one of: "
        f"{', '.join(choices)}."
    )
