"""Written N42 files read back, are valid, and invent nothing."""

import re
import shutil
from datetime import UTC, datetime
from xml.etree import ElementTree

import numpy as np
import pytest

from upwell import Oversampler, read_spectra
from upwell.files.media import open_media
from upwell.files.spectra_n42 import write_n42

pytest.importorskip("SpecUtils")
COUNTS = np.random.default_rng(0).poisson(40, 128)


@pytest.mark.parametrize("edges", [None, 3.0 * np.arange(129) - 4])
def test_n42_round_trip(tmp_path, edges):
    path, counts = tmp_path / "a.n42", np.array([np.roll(COUNTS, i) for i in range(12)])
    labels, times = ["<b>&é", "plain"] * 6, 60.5 - np.arange(12)
    new = np.arange(12) >= 4
    write_n42(path, counts, synthetic=new, live_time=times, energy_edges=edges, labels=labels)
    back = read_spectra(path)
    np.testing.assert_equal([back.counts, back.live_time, back.synthetic], [counts, times, new])
    np.testing.assert_equal(back.energy_edges, edges)
    assert back.labels.tolist() == labels
    assert len(ElementTree.parse(path).findall("{*}RadMeasurement")) == 12
    assert len(re.findall("Title: SYNTHETIC", path.read_text("utf-8"))) == 8


@pytest.fixture(scope="module")
def schema_errors(shared):
    etree = pytest.importorskip("lxml.etree")
    schema = etree.XMLSchema(etree.parse(shared / "faults/media/n42.xsd"))
    return lambda path: [] if schema.validate(etree.parse(path)) else list(schema.error_log)


CHANNELS = np.arange(129.0)


@pytest.mark.parametrize(
    "edges",
    [None, 3 * CHANNELS, 3 * CHANNELS - 7, np.polyval([1e-5, 1e-3, 3, -7], CHANNELS)],
    ids=["none", "from 0", "below 0", "cubic"],
)
@pytest.mark.parametrize(
    "start", ["2020-01-01", np.datetime64("2020-01-01", "ns"), datetime(2020, 1, 1, tzinfo=UTC)]
)
def test_written_n42_is_valid(schema_errors, tmp_path, edges, start):
    times = {"live_time": 10, "real_time": 11, "start_time": start}
    write_n42(tmp_path / "a.n42", [COUNTS] * 2, energy_edges=edges, labels=["<a>", ""], **times)
    assert schema_errors(tmp_path / "a.n42") == []
    back = read_spectra(tmp_path / "a.n42").energy_edges
    assert back is None if edges is None else back == pytest.approx(edges, abs=0.01)


def test_no_time_or_calibration_is_invented(tmp_path):
    write_n42(tmp_path / "a.n42", COUNTS)
    assert not re.search("Time|Values", (tmp_path / "a.n42").read_text())


@pytest.mark.parametrize(
    "name",
    ["am241_csi.n42", "digibase_nai.spe", "eu152_hpge.Chn", "beach_hpge.cnf", "simulated_nai.pcf"],
)
def test_published_files_give_valid_n42(shared, schema_errors, tmp_path, name):
    for label, copies in [("a", 3), ("b", 2)]:
        (tmp_path / "in" / label).mkdir(parents=True)
        for i in range(copies):
            shutil.copy(shared / "data/spectra/files" / name, tmp_path / f"in/{label}/{i}{name}")
    open_media(tmp_path / "in").resample(Oversampler(random_state=0), tmp_path / "out.n42")
    assert schema_errors(tmp_path / "out.n42") == []
    given, out = read_spectra(tmp_path / "in"), read_spectra(tmp_path / "out.n42")
    np.testing.assert_array_equal(out.start_time[~out.synthetic], given.start_time)
    np.testing.assert_array_equal(out.counts[~out.synthetic], given.counts)
    if given.energy_edges is not None:
        np.testing.assert_allclose(out.energy_edges.clip(0), given.energy_edges.clip(0), atol=0.002)
