"""One spectrum file to its records, holding only what the file really states.

SandiaSpecUtils parses the formats. It also fills gaps with guesses, which are taken out here.
"""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

CLASS_REMARK = "Class: "
SYNTHETIC_REMARK = "Synthetic spectrum made by upwell. Not a measurement."
# Left to itself, the library tries every parser, and reads a damaged file as some other format.
_PARSERS = {
    ".n42": ["N42_2012"],
    ".spe": ["SpeIaea", "LsrmSpe"],
    ".chn": ["Chn"],
    ".cnf": ["Cnf"],
    ".spc": ["Spc"],
    ".pcf": ["Pcf"],
    ".xml": ["RadiaCode", "N42_2012", "MicroRaider", "ScanDataXml"],
}
KINDS = {
    "Foreground": "foreground",
    "Background": "background",
    "Calibration": "calibration",
    "IntrinsicActivity": "intrinsic",
}


@dataclass(frozen=True)
class Record:
    """One spectrum on its own channels."""

    path: Path
    counts: NDArray[np.float64]
    edges: NDArray[np.float64] | None = None
    live_time: float = np.nan
    real_time: float = np.nan
    title: str = ""
    kind: str = ""
    detector: str = ""
    label: str | None = None
    synthetic: bool = False


def read_records(path: Path) -> list[Record]:
    """The gamma-ray spectra in one file of an instrument's format."""
    try:
        import SpecUtils
    except ImportError as error:
        raise ImportError(f"Reading {path.name} needs: pip install 'upwell[spectra]'") from error

    data = path.read_bytes()
    parsed = SpecUtils.SpecFile()
    for parser in _PARSERS.get(path.suffix.lower(), ["Auto"]):
        with suppress(RuntimeError):
            parsed.loadFile(str(path), SpecUtils.ParserType[parser], path.suffix)
            break
    else:
        raise ValueError(f"{path} is not a spectrum file, or is damaged or cut short.")

    found = [each for each in parsed.measurements() if each.numGammaChannels() > 1]
    # Some instruments store sums of their own records, which would count a spectrum twice.
    measured = [each for each in found if not each.derivedDataProperties()] or found
    if not measured:
        raise ValueError(f"{path} holds no gamma-ray spectrum.")
    return _as_stated([_record(path, each) for each in measured], data)


def _record(path: Path, measurement: Any) -> Record:
    remarks = _text(measurement.remarks)
    remarks = [remarks] if isinstance(remarks, str) else remarks
    title = _text(measurement.title).strip() or _remark(remarks, "Title: ")
    return Record(
        path=path,
        counts=np.array(measurement.gammaCounts(), dtype=float),
        edges=_edges(measurement),
        live_time=_seconds(measurement.liveTime()),
        real_time=_seconds(measurement.realTime()),
        title=title or "",
        kind=KINDS.get(measurement.sourceType().name, ""),
        detector=_text(measurement.detectorName).strip(),
        label=_remark(remarks, CLASS_REMARK),
        synthetic=SYNTHETIC_REMARK in remarks,
    )


def _edges(measurement: Any) -> NDArray[np.float64] | None:
    model = measurement.energyCalibrationModel().name
    if model in ("UnspecifiedUsingDefaultPolynomial", "InvalidEquationType"):
        return None
    edges = np.array(measurement.channelEnergies(), dtype=float)
    channel_numbers = model == "LowerChannelEdge" and (np.diff(edges) == 1).all() and edges[0] <= 1
    return None if channel_numbers else edges


def _text(getter: Callable[[], Any]) -> Any:
    """Instruments' Windows software writes its own code page, on which the binding raises."""
    try:
        return getter()
    except UnicodeDecodeError as error:
        return error.object.decode("cp1252", errors="replace")


def _remark(remarks: list[str], prefix: str) -> str | None:
    return next((each.removeprefix(prefix) for each in remarks if each.startswith(prefix)), None)


def _seconds(value: float) -> float:
    # The library holds float32: 841.42 should not come back as 841.41998.
    return float(str(np.float32(value))) if value > 0 else np.nan


def _as_stated(records: list[Record], data: bytes) -> list[Record]:
    """Undo what the library does to particular formats, and refuse a file that is cut short."""
    first = records[0]
    if first.path.suffix.lower() == ".chn" and data.startswith(b"\xff\xff"):
        # The library blanks the channels at both ends.
        counts = np.frombuffer(data, "<u4", len(first.counts), offset=32)
        return [replace(first, counts=counts.astype(float))]

    plain = data.removeprefix(codecs.BOM_UTF8).lstrip(b"\xff\xfe").replace(b"\0", b"").lstrip()
    if plain.startswith(b"<"):
        _check_closed(first.path, plain)
        if b"<ResultDataFile" in plain:
            # Where RadiaCode states no live time, the library estimates one from the count rate.
            stated = {_seconds(float(t)) for t in re.findall(rb"<LiveTime>\s*(\d+\.?\d*)", plain)}
            return [r if r.live_time in stated else replace(r, live_time=np.nan) for r in records]
    declared = re.search(rb"\$DATA:\s+(\d+)[ \t]+(\d+)", plain)
    # SPE writers disagree on whether the second number is the last channel or the count.
    if declared and len(first.counts) < int(declared[2]) - int(declared[1]):
        raise ValueError(
            f"{first.path} is cut short: it declares channels {int(declared[1])} to "
            f"{int(declared[2])} and holds {len(first.counts)}."
        )
    return records


def _check_closed(path: Path, xml: bytes) -> None:
    """The library reads a file that stops halfway through its channels as a shorter spectrum."""
    parser = expat.ParserCreate("latin-1")
    try:
        parser.Parse(xml, False)
    except expat.ExpatError:
        return  # Many instruments write loose XML, which the library knows how to read.
    try:
        parser.Parse(b"", True)
    except expat.ExpatError:
        raise ValueError(f"{path} is cut short: its XML never ends.") from None
