"""Spectra as plain arrays in an npz file.

`counts` has a row per spectrum. `label`, `live_time_s`, `energy_edges_kev`, `group` and
`synthetic` may stand beside it.
"""

from pathlib import Path

import numpy as np

from upwell.files.spectra_records import Record


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Every array in the file. Pickled objects are refused."""
    with np.load(path) as archive:
        return dict(archive)


def decoded(labels: np.ndarray) -> np.ndarray:
    """Byte strings, as HDF5 exports hold, become text. Other labels stay as they are."""
    if labels.dtype.kind != "S":
        return labels
    return np.char.decode(labels, "utf-8", "backslashreplace")


def read_npz_records(path: Path) -> list[Record]:
    """The spectra in the file."""
    arrays = read_arrays(path)
    counts = arrays.get("counts")
    if counts is None or counts.ndim != 2 or counts.dtype.kind not in "iuf" or not counts.size:
        raise ValueError(f"{path} needs an array of numbers named counts, with a row per spectrum.")
    rows, channels = counts.shape

    def per_row(name: str, default: object, *trailing: int) -> np.ndarray:
        values = np.asarray(arrays.get(name, default))
        try:
            return np.broadcast_to(values, (rows, *trailing))
        except ValueError:
            raise ValueError(
                f"{path}: {name} has shape {values.shape}, but counts has {counts.shape}."
            ) from None

    edges = per_row("energy_edges_kev", np.nan, channels + 1).astype(float)
    if (np.diff(edges) <= 0).any():
        raise ValueError(f"{path}: energy_edges_kev must rise from each channel to the next.")
    live_time = per_row("live_time_s", np.nan).astype(float)
    labels, synthetic = decoded(per_row("label", None)), per_row("synthetic", False)
    return [
        Record(
            path,
            counts[i].astype(float),
            edges[i] if np.isfinite(edges[i]).all() else None,
            live_time[i],
            label=None if labels[i] is None else str(labels[i]),
            synthetic=bool(synthetic[i]),
        )
        for i in range(rows)
    ]
