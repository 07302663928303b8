"""Spectrum files and folders as a command's input and output."""

import warnings
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import has_fit_parameter

from upwell.cli.media_folders import copy_files, real_only, unused
from upwell.cli.methods import DEFAULT_METHOD, make_sampler
from upwell.files.atomic import atomic_write
from upwell.files.class_folders import SPECTRUM_SUFFIXES
from upwell.files.spectra import Spectra, read_spectra
from upwell.files.spectra_n42 import write_n42
from upwell.files.spectra_npz import read_arrays

_NOT_WRITTEN = (SPECTRUM_SUFFIXES | {".parquet", ".xlsx"}) - {".n42"}


class SpectrumSet:
    """The real spectra in a file or folder, with their classes."""

    def __init__(self, path: Path, target: str | None) -> None:
        self.path, self.spectra = path, read_spectra(path)
        self.real = real_only(self.spectra.synthetic, path)
        arrays = read_arrays(path) if path.suffix.lower() == ".npz" else {}
        self.X = self.spectra.counts[self.real]
        self.y = _classes(self.spectra, arrays, target, path)[self.real]
        groups = arrays.get("group", self.spectra.files)
        self.groups = groups[self.real] if groups.shape == self.spectra.files.shape else None
        self.live_time = _known_times(
            self.spectra.duration[self.real], self.spectra.files[self.real]
        )
        # Simulated files hold expected counts, which have no counting noise to respect.
        self.method = "spectra" if self.X.dtype.kind == "i" else DEFAULT_METHOD

    def extras(self) -> dict[str, Any]:
        extras = {"sampler": make_sampler(self.method)}
        if self.live_time is not None:
            extras["live_time"] = self.live_time
        if self.groups is not None and len(np.unique(self.groups)) < len(self.y):
            # A class that is one file of many records could never be on both sides of a split.
            spread = min(len(np.unique(self.groups[self.y == c])) for c in np.unique(self.y))
            if spread > 1 or (not self.path.is_dir() and len(np.unique(self.groups)) > 1):
                extras["groups"] = self.groups
        return extras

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
                self._write_npz(draft, counts, labels, seeds, new, sampler)
                return
            parts = {"synthetic.n42": new}
            if self.path.is_dir() and self.y.tolist() == _folder_names(self):
                copy_files(self.spectra.files[self.real], self.path, draft)
            else:
                parts["measured.n42"] = ~new
            for label in np.unique(labels):
                folder = draft / self._folder_name(str(label))
                for name, wanted in parts.items():
                    if (rows := wanted & (labels == label)).any():
                        folder.mkdir(parents=True, exist_ok=True)
                        file = unused(folder / name)
                        self._write_n42(file, counts[rows], labels[rows], seeds[rows], new[rows])

    def _folder_name(self, label: str) -> str:
        """A class that comes from inside a file may hold anything, such as a slash."""
        if self.path.is_dir() and label in _folder_names(self):
            return label
        name = "".join(c if c.isalnum() or c in " +-_.,()" else quote(c, safe="") for c in label)
        return f"_{name}" if not name or name.startswith(".") else name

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
        self,
        path: Path,
        counts: NDArray,
        labels: NDArray,
        seeds: NDArray,
        new: NDArray,
        sampler: Any,
    ) -> None:
        arrays = {"counts": counts, "label": labels, "synthetic": new}
        arrays["live_time_s"] = self.spectra.duration[seeds]
        if self.spectra.energy_edges is not None:
            arrays["energy_edges_kev"] = self.spectra.energy_edges
        if self.groups is not None:
            arrays["group"] = sampler.follow_seeds(self.groups)
        with path.open("wb") as file:
            np.savez_compressed(file, **arrays)  # type: ignore[arg-type]


def _folder_names(data: SpectrumSet) -> list[str]:
    return [Path(file).relative_to(data.path).parts[0] for file in data.spectra.files[data.real]]


def _classes(
    spectra: Spectra, arrays: dict[str, NDArray], target: str | None, path: Path
) -> NDArray:
    choices = {name: a for name, a in arrays.items() if a.shape == spectra.files.shape}
    if not arrays:
        choices = {"title": spectra.titles, "kind": spectra.kinds, "detector": spectra.detectors}
        if spectra.labels is not None:
            choices = {"label": spectra.labels} | choices
    if (target or "label") in choices:
        return choices[target or "label"]
    if len(spectra.counts) == 1:
        raise ValueError(f"{path} holds one spectrum. Give a folder with one subfolder per class.")
    problem = f"has no field {target!r}" if target else "does not say which class a spectrum is in"
    raise ValueError(
        f"{path} {problem}. Sort the files into one subfolder per class, or give --target one of: "
        f"{', '.join(choices)}."
    )


def _known_times(seconds: NDArray[np.float64], files: NDArray[np.str_]) -> NDArray | None:
    unknown = ~(seconds > 0)
    if unknown.any() and not unknown.all():
        warnings.warn(
            f"{files[unknown][0]} states no live time, so all spectra are taken as equally long.",
            stacklevel=2,
        )
    return None if unknown.any() else seconds
