"""Spectra as plain arrays in an npz file: `counts`, with a row each, and what else is known."""

from pathlib import Path

import numpy as np

from upwell.files.spectra_records import Record

FIELDS = {
    "live_time": ("live_time_s", np.nan),
    "real_time": ("real_time_s", np.nan),
    "start_time": ("start_time", ""),
    "titles": ("title", ""),
    "kinds": ("kind", ""),
    "detectors": ("detector", ""),
}
"""What goes from input to output: each attribute of `Spectra`, its array, and its blank value."""


def decoded(labels: np.ndarray) -> np.ndarray:
    """Byte strings, as HDF5 exports hold, become text. Other labels stay as they are."""
    is_bytes = labels.dtype.kind == "S"
    return np.char.decode(labels, "utf-8", "backslashreplace") if is_bytes else labels


def npz_records(path: Path, arrays: dict[str, np.ndarray]) -> list[Record]:
    """The spectra in a file's arrays."""
    counts = arrays.get("counts")
    if counts is None or counts.ndim != 2 or counts.dtype.kind not in "iuf" or not counts.size:
        raise ValueError(f"{path} needs an array of numbers named counts, with a row per spectrum.")
    rows, channels = counts.shape

    def per_row(name: str, default: object, *trailing: int) -> np.ndarray:
        values = np.asarray(arrays.get(name, default))
        try:
            return np.broadcast_to(values, (rows, *trailing))
        except ValueError:
            message = f"{path}: {name} has shape {values.shape}, but counts has {counts.shape}."
            raise ValueError(message) from None

    edges = per_row("energy_edges_kev", np.nan, channels + 1).astype(float)
    if (np.diff(edges) <= 0).any():
        raise ValueError(f"{path}: energy_edges_kev must rise from each channel to the next.")
    labels, synthetic = decoded(per_row("label", None)), per_row("synthetic", False)
    facts = {}
    for field, (name, blank) in FIELDS.items():
        # An array of the user's own may have such a name, as Unix times in `start_time` do.
        given = arrays.get(name, np.array(blank))
        if blank != "" or (given.dtype.kind in "SUM" and given.shape in ((), (rows,))):
            facts[field.removesuffix("s")] = decoded(per_row(name, blank)).astype(type(blank))
    return [
        Record(
            path,
            counts[i].astype(float),
            edges[i] if np.isfinite(edges[i]).all() else None,
            label=None if labels[i] is None else str(labels[i]),
            synthetic=bool(synthetic[i]),
            **{field: values[i] for field, values in facts.items()},
        )
        for i in range(rows)
    ]
