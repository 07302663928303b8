"""Write ANSI N42.42-2011. SandiaSpecUtils' writer would make up a missing calibration."""

import re
import uuid
from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
from numpy.typing import ArrayLike

from upwell.files.atomic import atomic_write
from upwell.files.spectra_records import KINDS, REMARKS, SYNTHETIC_REMARK

_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<RadInstrumentData xmlns="http://physics.nist.gov/N42/2011/N42" n42DocUUID="{uuid}">
<RadInstrumentDataCreatorName>upwell</RadInstrumentDataCreatorName>
<RadInstrumentInformation id="instrument">
<RadInstrumentManufacturerName>Unknown</RadInstrumentManufacturerName>
<RadInstrumentModelName>Unknown</RadInstrumentModelName>
<RadInstrumentClassCode>Other</RadInstrumentClassCode>
<RadInstrumentVersion>
<RadInstrumentComponentName>upwell</RadInstrumentComponentName>
<RadInstrumentComponentVersion>{version}</RadInstrumentComponentVersion>
</RadInstrumentVersion>
</RadInstrumentInformation>
<RadDetectorInformation id="gamma">
<RadDetectorCategoryCode>Gamma</RadDetectorCategoryCode>
<RadDetectorKindCode>Other</RadDetectorKindCode>
</RadDetectorInformation>
<EnergyCalibration id="energy">{calibration}</EnergyCalibration>
"""
_CODES = {kind: code for code, kind in KINDS.items()}
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def write_n42(
    path: str | PathLike[str],
    counts: ArrayLike,
    *,
    synthetic: ArrayLike = True,
    live_time: ArrayLike = np.nan,
    real_time: ArrayLike = np.nan,
    start_time: ArrayLike | datetime = "",
    energy_edges: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    titles: ArrayLike = "",
    kinds: ArrayLike = "foreground",
    detectors: ArrayLike = "",
) -> None:
    """Write spectra to one N42 file, which `read_spectra` and the field's programs open.

    The file is valid by NIST's schema if every spectrum has a start, a real and a live time.
    A time that is not given is left out, never made up.

    Parameters
    ----------
    path : str or path
        The file to write.
    counts : array-like of shape (spectra, channels)
        Counts per channel.
    synthetic : bool or array-like, default True
        Which spectra to mark as synthetic, in their title and in a remark.
    live_time, real_time : float or array-like, optional
        Seconds, or NaN if unknown.
    start_time : str, datetime or array-like, optional
        When each measurement began. Text is in ISO 8601, and empty if unknown.
    energy_edges : array-like of shape (channels + 1,), optional
        Channel edges in keV. Without them the file has no calibration.
    labels, titles, detectors : str or array-like, optional
        The class of each spectrum, its title, and the name of its detector.
    kinds : str or array-like, default "foreground"
        As in `Spectra.kinds`.

    Examples
    --------
    >>> import tempfile, upwell
    >>> path = tempfile.mkdtemp() + "/new.n42"
    >>> write_n42(path, np.ones(64), live_time=59, real_time=60, start_time="2024-05-01")
    >>> upwell.read_spectra(path).start_time.tolist()
    ['2024-05-01T00:00:00']
    """
    rows = np.atleast_2d(counts)
    if rows.ndim != 2 or rows.dtype.kind not in "iuf" or not np.isfinite(rows).all():
        raise ValueError("counts must be finite numbers with one row per spectrum.")
    edges = None if energy_edges is None else np.asarray(energy_edges, dtype=float)
    if edges is not None and (edges.shape != (rows.shape[1] + 1,) or not all(np.diff(edges) > 0)):
        raise ValueError(f"energy_edges needs {rows.shape[1] + 1} rising values: channels plus 1.")
    fields: dict[str, Any] = {"synthetic": synthetic, "labels": labels, "titles": titles}
    fields |= {"live_time": live_time, "real_time": real_time, "start_time": start_time}
    fields |= {"kinds": kinds, "detectors": detectors}
    for name, given in fields.items():
        if np.shape(given) not in ((), (len(rows),)):
            raise ValueError(f"{name} has {np.size(given)} values for {len(rows)} spectra.")
        fields[name] = np.broadcast_to(given, len(rows))

    head = {"uuid": uuid.uuid4(), "version": version("upwell"), "calibration": _calibration(edges)}
    with atomic_write(Path(path)) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(_HEAD.format(**head))
        for i, row in enumerate(rows):
            file.writelines(_measurement(i + 1, row, {name: fields[name][i] for name in fields}))
        file.write("</RadInstrumentData>\n")


def _calibration(edges: np.ndarray | None) -> str:
    """The schema wants the element even if it is empty, and allows no list of energies below 0."""
    if edges is None:
        return "<Remark>No energy calibration is known.</Remark>"
    if not edges[0] < 0 < edges[-1] or len(edges) < 3:
        return _element("EnergyBoundaryValues", edges)
    channels, zero = np.arange(len(edges)), np.argmax(edges > 0)
    quadratic = np.polyfit(channels, edges, 2)
    if np.abs(np.polyval(quadratic, channels) - edges).max() < 0.005 * np.diff(edges).min():
        return _element("CoefficientValues", quadratic[::-1])
    # Any other curve is a line up to 0 keV, and from there each edge's deviation from that line.
    gain = (edges[zero] - edges[0]) / zero
    return (
        _element("CoefficientValues", np.array([edges[0], gain, 0]))
        + _element("EnergyValues", edges[zero:])
        + _element("EnergyDeviationValues", (edges - edges[0] - gain * channels)[zero:])
    )


def _measurement(number: int, counts: np.ndarray, facts: dict[str, Any]) -> Iterator[str]:
    title, label = str(facts["titles"]), facts["labels"]
    if facts["synthetic"] and not title.startswith("SYNTHETIC"):
        facts["titles"] = f"SYNTHETIC {title or ('' if label is None else label)}".strip()
    stated = facts | {"labels": label is not None}
    remarks = [f"{prefix}{facts[name]}" for name, prefix in REMARKS.items() if stated[name]]
    yield f'<RadMeasurement id="Sample{number}">\n'
    for remark in remarks + [SYNTHETIC_REMARK] * bool(facts["synthetic"]):
        yield f"<Remark>{escape(_NOT_IN_XML.sub(' ', remark))}</Remark>\n"
    code = _CODES.get(facts["kinds"], "NotSpecified")
    yield f"<MeasurementClassCode>{code}</MeasurementClassCode>\n"
    if (start := str(facts["start_time"])) not in ("", "NaT", "None", "nan"):
        yield f"<StartDateTime>{datetime.fromisoformat(start).isoformat()}</StartDateTime>\n"
    yield _duration("RealTimeDuration", facts["real_time"])
    yield f'<Spectrum id="Sample{number}Gamma" radDetectorInformationReference="gamma"'
    yield ' energyCalibrationReference="energy">\n'
    yield _duration("LiveTimeDuration", facts["live_time"])
    yield _element("ChannelData", counts) + "</Spectrum>\n</RadMeasurement>\n"


def _duration(tag: str, seconds: float) -> str:
    digits = np.format_float_positional(float(seconds), 6, trim="-")
    return f"<{tag}>PT{digits}S</{tag}>\n" if seconds > 0 else ""


def _element(tag: str, values: np.ndarray) -> str:
    numbers = values.astype(np.int64) if (values % 1 == 0).all() else values
    return f"<{tag}>{' '.join(map(str, numbers.tolist()))}</{tag}>\n"
