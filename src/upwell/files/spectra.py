"""Read gamma-ray spectra from instruments' files, and from folders of them."""

import warnings
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upwell.files.class_folders import SPECTRUM_SUFFIXES, TEXT_SUFFIXES, ClassFolder, folder_name
from upwell.files.npz import load_arrays
from upwell.files.spectra_csv import read_channel_csv
from upwell.files.spectra_npz import FIELDS, npz_records
from upwell.files.spectra_rebin import common_edges, rebin
from upwell.files.spectra_records import Record, read_records
from upwell.runtime.types import Floats


@dataclass(frozen=True)
class Spectra:
    """Spectra on common channels. Every attribute but `energy_edges` has one entry per spectrum.

    Attributes
    ----------
    counts : ndarray of shape (spectra, channels)
        Integers, unless a file holds fractional counts.
    live_time, real_time : ndarray
        Seconds, or NaN where the file states none.
    energy_edges : ndarray of shape (channels + 1,) or None
        Channel edges in keV, or None without a calibration.
    labels : ndarray or None
        The class: the subfolder's name, or the class that upwell wrote into an N42 file.
    titles, kinds, detectors, files : ndarray
        Text. A kind is "foreground", "background", "calibration", "intrinsic" or empty.
    synthetic : ndarray
        True for the spectra that upwell made.
    start_time : ndarray
        ISO 8601 text, with a time zone only if the file states one. Empty where it states no time.

    Examples
    --------
    >>> import tempfile
    >>> path = tempfile.mkdtemp() + "/two.npz"
    >>> np.savez(path, counts=[[4, 9, 2], [3, 1, 0]], real_time_s=[60, 30])
    >>> read_spectra(path).duration
    array([60., 30.])
    """

    counts: NDArray[np.int64 | np.float64]
    live_time: Floats
    real_time: Floats
    energy_edges: Floats | None
    labels: NDArray[np.str_] | None
    titles: NDArray[np.str_]
    kinds: NDArray[np.str_]
    detectors: NDArray[np.str_]
    files: NDArray[np.str_]
    synthetic: NDArray[np.bool_]
    start_time: NDArray[np.str_]

    @property
    def duration(self) -> Floats:
        """The live time, or the real time for a file that states only that."""
        return np.where(np.isnan(self.live_time), self.real_time, self.live_time)


def read_spectra(path: str | PathLike[str], *, energy_edges: ArrayLike | None = None) -> Spectra:
    """Read every spectrum in a file or a folder.

    The formats are N42, SPE, CHN, CNF, SPC, PCF, RadiaCode XML, CSV with a line per channel, and
    npz. All but the last two need the `spectra` extra. An npz holds `counts`, and perhaps `label`,
    `group`, `energy_edges_kev`, `live_time_s`, `real_time_s`, `start_time`, `title`, `kind` and
    `detector`.

    Parameters
    ----------
    path : str or path
        A file, a folder of files, or a folder with one subfolder per class. In a class's
        subfolder, a background stored in the same file as a sample is left out: it is not an
        example of that class, unless the file itself gives it that class. Files that are not
        spectra are skipped with a warning.
    energy_edges : array-like, optional
        Rebin to these edges, in keV: for example those of the training spectra. Counts outside
        them go to the end channels. By default, spectra with different calibrations are rebinned
        to the most frequent one, with a warning.

    Returns
    -------
    Spectra
        With `counts`, `live_time`, `energy_edges`, `labels` and more.

    Examples
    --------
    >>> import tempfile
    >>> path = tempfile.mkdtemp() + "/one.npz"
    >>> np.savez(path, counts=[[4, 9, 2, 1]], energy_edges_kev=[0, 10, 20, 30, 40])
    >>> read_spectra(path, energy_edges=[0, 20, 40]).counts
    array([[13,  3]])
    """
    path = Path(path)
    return SpectrumReader(path, ClassFolder(path) if path.is_dir() else None).read(energy_edges)


class SpectrumReader:
    """Reads a file, or a folder that is already listed, and parses no file twice."""

    def __init__(self, path: Path, folder: ClassFolder | None) -> None:
        self.path, self.folder, self._records = path, folder, cache(self._parse)
        self.arrays = load_arrays(path) if not folder and path.suffix.lower() == ".npz" else {}

    def can_read(self, file: Path) -> bool:
        """Whether `file` holds a spectrum."""
        try:
            return bool(self._records(file))
        except (ValueError, ImportError):
            return False

    def read(self, energy_edges: ArrayLike | None = None) -> Spectra:
        """As `read_spectra`."""
        records = self._folder_records(self.folder) if self.folder else self._records(self.path)
        self._records.cache_clear()
        counts, edges = _align(records, energy_edges)
        labels = [record.label for record in records]
        facts = {name: [getattr(r, name.removesuffix("s")) for r in records] for name in FIELDS}
        return Spectra(
            counts=counts.astype(np.int64) if (counts % 1 == 0).all() else counts,
            energy_edges=edges,
            labels=None if None in labels else np.array(labels),
            files=np.array([str(record.path) for record in records]),
            synthetic=np.array([record.synthetic for record in records]),
            **{name: np.array(values) for name, values in facts.items()},
        )

    def _parse(self, file: Path) -> list[Record]:
        if file.suffix.lower() in TEXT_SUFFIXES:
            return [read_channel_csv(file)]
        is_npz = file.suffix.lower() == ".npz"
        return npz_records(file, self.arrays) if is_npz else read_records(file)

    def _is_spectrum(self, file: Path) -> bool:
        # Notes end in .txt as often as spectra do, so only the content tells.
        suffix = file.suffix.lower()
        return self.can_read(file) if suffix == ".txt" else suffix in SPECTRUM_SUFFIXES

    def _folder_records(self, folder: ClassFolder) -> list[Record]:
        if not (classes := folder.select(self._is_spectrum)):
            suffixes = ", ".join(sorted(SPECTRUM_SUFFIXES))
            raise ValueError(f"{self.path} holds no spectrum files ({suffixes}).")
        folder.check_skipped(classes, "spectra")
        records = []
        for file, label in classes.items():
            found = self._records(file)
            if label is not None:
                samples = [record for record in found if _is_example(record, label)]
                found = [replace(record, label=label) for record in samples or found]
            records += found
        return records


def _is_example(record: Record, folder: str) -> bool:
    """A background stored with a sample is no example of the class, unless its file says so."""
    stated = record.label is not None and folder in (record.label, folder_name(record.label))
    return stated or record.kind not in ("background", "calibration", "intrinsic")


def _align(records: list[Record], wanted: ArrayLike | None) -> tuple[Floats, Floats | None]:
    calibrated = [(record.counts, record.edges) for record in records if record.edges is not None]
    if len(calibrated) < len(records):
        return _stack_by_channel(records, wanted is not None), None
    edges = common_edges([e for _, e in calibrated]) if wanted is None else np.array(wanted, float)
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError("energy_edges must be a rising sequence of energies in keV.")
    counts = np.stack([rebin(*each, edges) for each in calibrated])
    # Empty channels added at the ends leave a spectrum as it was measured.
    measured = (np.trim_zeros(record.counts) for record in records)
    changed = len(records) - sum(map(np.array_equal, measured, map(np.trim_zeros, counts)))
    if changed and wanted is None:
        warnings.warn(
            f"The calibrations differ, so {changed:,} of {len(records):,} spectra were rebinned "
            f"to the most frequent one, on {counts.shape[1]:,} channels. Their totals are kept.",
            stacklevel=4,
        )
    return counts, edges


def _stack_by_channel(records: list[Record], edges_wanted: bool) -> Floats:
    bare = min((each for each in records if each.edges is None), key=lambda each: each.synthetic)
    problem = f"{bare.path} has no energy calibration"
    if edges_wanted:
        raise ValueError(f"{problem}, so it cannot be rebinned to energy_edges.")
    for other in records:
        # Writers count channels from 0 or from 1, and N42 does not number them.
        shifted = abs(other.first_channel - bare.first_channel) > 1 and not other.synthetic
        if shifted or len(other.counts) != len(bare.counts):
            raise ValueError(
                f"{problem}, so its {len(bare.counts)} channels from {bare.first_channel} do not "
                f"match the {len(other.counts)} from {other.first_channel} of {other.path}. "
                "Calibrate it, or read the two apart."
            )
    if any(record.edges is not None for record in records):
        message = f"{problem}, so the spectra are matched by channel number and none is rebinned."
        warnings.warn(message, stacklevel=5)
    return np.stack([record.counts for record in records])
