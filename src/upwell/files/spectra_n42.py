"""Write spectra as ANSI N42.42-2011.

SandiaSpecUtils has a writer, but it would store a made-up calibration where there is none.
"""

import re
import uuid
from collections.abc import Iterator
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
from numpy.typing import ArrayLike

from upwell.files.atomic import atomic_write
from upwell.files.spectra_records import CLASS_REMARK, KINDS, SYNTHETIC_REMARK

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
    energy_edges: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    titles: ArrayLike = "",
    kinds: ArrayLike = "foreground",
) -> None:
    """Write spectra to one N42 file, which `read_spectra` and the field's programs open.

    Parameters
    ----------
    path : str or path
        The file to write.
    counts : array-like of shape (spectra, channels)
        Counts per channel.
    synthetic : bool or array-like, default True
        Which spectra to mark as synthetic, in their title and in a remark.
    live_time, real_time : float or array-like, optional
        Seconds. A time that is NaN is left out of the file.
    energy_edges : array-like of shape (channels + 1,), optional
        Channel edges in keV. Without them the file has no calibration.
    labels, titles : str or array-like, optional
        The class of each spectrum, and its title.
    kinds : str or array-like, default "foreground"
        As in `Spectra.kinds`.
    """
    rows = np.atleast_2d(counts)
    if rows.ndim != 2 or rows.dtype.kind not in "iuf" or not np.isfinite(rows).all():
        raise ValueError("counts must be finite numbers with one row per spectrum.")
    edges = None if energy_edges is None else np.asarray(energy_edges, dtype=float)
    if edges is not None and edges.shape != (rows.shape[1] + 1,):
        raise ValueError(f"energy_edges needs {rows.shape[1] + 1} values, one more than channels.")
    fields = {
        "synthetic": synthetic,
        "live_time": live_time,
        "real_time": real_time,
        "labels": labels,
        "titles": titles,
        "kinds": kinds,
    }
    columns = []
    for name, given in fields.items():
        values = np.asarray(given)
        if values.shape not in ((), (len(rows),)):
            raise ValueError(f"{name} has {values.size} values for {len(rows)} spectra.")
        columns.append(np.broadcast_to(values, len(rows)))

    with atomic_write(Path(path)) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.write(_HEAD.format(uuid=uuid.uuid4(), version=version("upwell")))
        if edges is not None:
            file.write(
                '<EnergyCalibration id="energy"><EnergyBoundaryValues>'
                f"{_numbers(edges)}</EnergyBoundaryValues></EnergyCalibration>\n"
            )
        for number, (row, *facts) in enumerate(zip(rows, *columns, strict=True), start=1):
            file.writelines(_measurement(number, row, edges is not None, *facts))
        file.write("</RadInstrumentData>\n")


def _measurement(
    number: int,
    counts: np.ndarray,
    calibrated: bool,
    synthetic: bool,
    live_time: float,
    real_time: float,
    label: object,
    title: str,
    kind: str,
) -> Iterator[str]:
    if synthetic and not title.startswith("SYNTHETIC"):
        title = f"SYNTHETIC {title or ('' if label is None else label)}".strip()
    remarks = [f"Title: {title}"] if title else []
    remarks += [] if label is None else [f"{CLASS_REMARK}{label}"]
    remarks += [SYNTHETIC_REMARK] if synthetic else []
    yield f'<RadMeasurement id="Sample{number}">\n'
    for remark in remarks:
        yield f"<Remark>{escape(_NOT_IN_XML.sub(' ', remark))}</Remark>\n"
    yield f"<MeasurementClassCode>{_CODES.get(kind, 'NotSpecified')}</MeasurementClassCode>\n"
    yield _duration("RealTimeDuration", real_time)
    yield f'<Spectrum id="Sample{number}Gamma" radDetectorInformationReference="gamma"'
    yield ' energyCalibrationReference="energy">\n' if calibrated else ">\n"
    yield _duration("LiveTimeDuration", live_time)
    yield f'<ChannelData compressionCode="None">{_numbers(counts)}</ChannelData>\n'
    yield "</Spectrum>\n</RadMeasurement>\n"


def _duration(tag: str, seconds: float) -> str:
    if not seconds > 0:
        return ""
    return f"<{tag}>PT{np.format_float_positional(float(seconds), 6, trim='-')}S</{tag}>\n"


def _numbers(values: np.ndarray) -> str:
    whole = (values % 1 == 0).all()
    return " ".join(map(str, (values.astype(np.int64) if whole else values).tolist()))
