"""One spectrum file to its records, holding only what the file really states.

SandiaSpecUtils parses the formats. It also fills gaps with guesses, which are taken out here.
"""

import codecs
import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np

from upwell.runtime.types import Floats

REMARKS = {"titles": "Title: ", "labels": "Class: ", "detectors": "Detector: "}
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
_LARGEST_EXACT = 2**24
"""Above this, the library's float32 rounds a count."""
_DAYS = re.compile(rb"(<[\w:]*(?:Time|Duration)\b[^>]*>)\s*P(\d+[YMD][\dMD]*)T?(?:(\d+)H)?")


@dataclass(frozen=True)
class Record:
    """One spectrum on its own channels."""

    path: Path
    counts: Floats
    edges: Floats | None = None
    live_time: float = np.nan
    real_time: float = np.nan
    title: str = ""
    kind: str = ""
    detector: str = ""
    label: str | None = None
    synthetic: bool = False
    start_time: str = ""
    first_channel: int = 0


def read_records(path: Path) -> list[Record]:
    """The gamma-ray spectra in one file of an instrument's format."""
    try:
        import SpecUtils
    except ImportError as error:
        raise ImportError(f"Reading {path.name} needs: pip install 'upwell[spectra]'") from error

    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16", "replace").encode() if wide else data.replace(b"\0", b"")
    text = text.removeprefix(codecs.BOM_UTF8).lstrip()
    parsed = SpecUtils.SpecFile()
    # The library takes the days of an N42 duration for seconds.
    in_hours, with_days = _DAYS.subn(partial(_in_hours, path), text)
    if not (with_days and parsed.loadFromN42(io.BytesIO(in_hours))):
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
    first = _first_channel(path, data, text, measured[0].numGammaChannels())
    records = _exact_counts([_record(path, each, first) for each in measured], data, text)
    return _as_in_xml(records, text) if text.startswith(b"<") else records


def _in_hours(path: Path, duration: re.Match[bytes]) -> bytes:
    tag, date, hours = duration.groups()
    if not (days := re.fullmatch(rb"(?:0+Y)?(?:0+M)?(?:(\d+)D)?", date)):
        raise ValueError(f"{path} states P{date.decode()}, but months and years differ in length.")
    return b"%sPT%dH" % (tag, 24 * int(days[1] or 0) + int(hours or 0))


def _record(path: Path, measurement: Any, first_channel: int) -> Record:
    remarks = _text(measurement.remarks)
    remarks = [remarks] if isinstance(remarks, str) else remarks
    title, label, detector = (
        next((each.removeprefix(prefix) for each in remarks if each.startswith(prefix)), None)
        for prefix in REMARKS.values()
    )
    # The binding takes the stated time for UTC, and hands it over on this computer's clock.
    start = measurement.startTime().astimezone(UTC).replace(tzinfo=None)
    return Record(
        path=path,
        counts=np.array(measurement.gammaCounts(), dtype=float),
        edges=_edges(measurement, first_channel),
        live_time=_seconds(measurement.liveTime()),
        real_time=_seconds(measurement.realTime()),
        title=_text(measurement.title).strip() or title or "",
        kind=KINDS.get(measurement.sourceType().name, ""),
        detector=detector or _text(measurement.detectorName).strip(),
        label=label,
        synthetic=SYNTHETIC_REMARK in remarks,
        start_time=start.isoformat() if start.year > 1970 else "",
        first_channel=first_channel,
    )


def _edges(measurement: Any, first_channel: int) -> Floats | None:
    model = measurement.energyCalibrationModel().name
    if model in ("UnspecifiedUsingDefaultPolynomial", "InvalidEquationType"):
        return None
    edges = np.array(measurement.channelEnergies(), dtype=float)
    if first_channel and model == "Polynomial":  # The library counts every file's channels from 0.
        channels = first_channel + np.arange(len(edges))
        return np.polyval(measurement.calibrationCoeffs()[::-1], channels)
    channel_numbers = model == "LowerChannelEdge" and (np.diff(edges) == 1).all() and edges[0] <= 1
    return None if channel_numbers else edges


def _text(getter: Callable[[], Any]) -> Any:
    """Instruments' Windows software writes its own code page, on which the binding raises."""
    try:
        return getter()
    except UnicodeDecodeError as error:
        return error.object.decode("cp1252", errors="replace")


def _seconds(value: float) -> float:
    # The library holds float32: 841.42 should not come back as 841.41998.
    return float(str(np.float32(value))) if value > 0 else np.nan


def _first_channel(path: Path, data: bytes, text: bytes, channels: int) -> int:
    """The number that a CHN or SPE file gives its first channel. Refuses an SPE cut short."""
    if _is_chn(path, data):
        return int.from_bytes(data[28:30], "little")
    declared = re.search(rb"\$DATA:\s+(\d+)[ \t]+(\d+)", text)
    first, last = map(int, declared.groups()) if declared else (0, 0)
    # SPE writers disagree on whether the second number is the last channel or the count.
    if channels < last - first:
        raise ValueError(
            f"{path} is cut short: it declares channels {first} to {last} and holds {channels}."
        )
    return first


def _is_chn(path: Path, data: bytes) -> bool:
    return path.suffix.lower() == ".chn" and data.startswith(b"\xff\xff")


def _exact_counts(records: list[Record], data: bytes, text: bytes) -> list[Record]:
    """Take from the file itself the counts that the library blanks or rounds."""
    if _is_chn(records[0].path, data):  # It blanks the channels at both ends.
        counts = np.frombuffer(data, "<u4", len(records[0].counts), offset=32)
        return [replace(records[0], counts=counts.astype(float))]
    if not (rounded := [each.counts for each in records if each.counts.max() >= _LARGEST_EXACT]):
        return records
    # Look for a spectrum's large counts, in order, among the file's decimals and 32-bit integers.
    # A format that holds float32 itself has no such run, and has lost nothing.
    decimals = re.findall(rb"\d+(?:\.\d*)?(?:[eE]\+?\d\d?\b)?", text)
    binary = [np.frombuffer(data, "<u4", (len(data) - at) // 4, at) for at in range(4)]
    stated = np.concatenate([np.array(decimals, float), *binary])
    stated = stated[(stated >= _LARGEST_EXACT) & (stated < 2**63)]
    haystack = bytearray(stated.astype(np.float32).tobytes())
    for counts in rounded:
        large = counts >= _LARGEST_EXACT
        needle = counts[large].astype(np.float32).tobytes()
        if (at := haystack.find(needle)) % 4 == 0:
            counts[large] = stated[at // 4 :][: large.sum()]
            haystack[at : at + len(needle)] = bytes(len(needle))  # No two spectra share a run.
    return records


def _as_in_xml(records: list[Record], xml: bytes) -> list[Record]:
    """Put back the time zones that the library drops, and take out the times that it guesses."""
    _check_closed(records[0].path, xml)
    zoned = rb"Start\w*Time>\s*([-\dT:]{19})[.\d]*(Z|[-+]\d\d:\d\d)"
    zones = {clock.decode(): zone.decode() for clock, zone in re.findall(zoned, xml)}
    records = [replace(r, start_time=(t := r.start_time) + zones.get(t[:19], "")) for r in records]
    if b"<ResultDataFile" not in xml:
        return records
    # RadiaCode: it estimates a live time from the count rate, and dates a background by its sample.
    stated = {_seconds(float(t)) for t in re.findall(rb"<LiveTime>\s*(\d+\.?\d*)", xml)}
    records = [r if r.live_time in stated else replace(r, live_time=np.nan) for r in records]
    return [replace(r, start_time="") if r.kind == "background" else r for r in records]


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
