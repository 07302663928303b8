import shutil
import struct
import time

import numpy as np
import pytest

from upwell import Oversampler, read_spectra
from upwell.files.media import open_media
from upwell.files.spectra_n42 import write_n42

SpecUtils = pytest.importorskip("SpecUtils")
COUNTS = np.random.default_rng(0).poisson(40, 128)
NAN = np.nan


def spe(title="Sample", times="296 300", calibration="0 0"):
    lines = ["$SPEC_ID:", title, "$MEAS_TIM:", times, "$DATA:", "0 127", *map(str, COUNTS)]
    return "\r\n".join([*lines, "$ENER_FIT:", calibration, ""])


def radiacode(extra=""):
    def spectrum(tag, seconds, extra):
        points = "".join(f"<DataPoint>{count}</DataPoint>" for count in np.tile(COUNTS, 2))
        return (
            f"<{tag}><NumberOfChannels>256</NumberOfChannels><SpectrumName>{tag}</SpectrumName>"
            "<SerialNumber>RC-101-000001</SerialNumber><EnergyCalibration><PolynomialOrder>1"
            "</PolynomialOrder><Coefficients><Coefficient>2</Coefficient><Coefficient>10"
            f"</Coefficient></Coefficients></EnergyCalibration><MeasurementTime>{seconds}"
            f"</MeasurementTime>{extra}<Spectrum>{points}</Spectrum></{tag}>"
        )

    return (
        '<?xml version="1.0"?><ResultDataFile><FormatVersion>120920</FormatVersion><ResultDataList>'
        "<ResultData><DeviceConfigReference><Name>RadiaCode-101</Name></DeviceConfigReference>"
        f"{spectrum('EnergySpectrum', 60, extra)}{spectrum('BackgroundEnergySpectrum', 900, '')}"
        "</ResultData></ResultDataList></ResultDataFile>"
    )


@pytest.fixture
def save(tmp_path):
    def save(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    ("name", "shape", "live", "real", "total", "polynomial"),
    [
        ("am241_csi.n42", (1, 1024), 613, 613, 306_058, (-6.2832313, 2.4383054, 0.0003818)),
        ("digibase_nai.spe", (1, 1024), 296, 300, 892_301, None),
        ("eu152_hpge.Chn", (1, 16384), 2289, 2454, 4_433_622, (0.33973, 0.18297, 5.5683e-9)),
        ("beach_hpge.cnf", (1, 4096), 841.42, 849.51, 683_658, (-0.20971, 0.71899)),
        ("background_nai.csv", (1, 1001), NAN, NAN, 398_163, None),
        ("i131_csi.xml", (2, 256), NAN, 621, 13_063, (1.9060767, 9.45942, 0.00813342)),
    ],
)
def test_published_files(shared, name, shape, live, real, total, polynomial):
    spectra = read_spectra(shared / "data/spectra/files" / name)
    assert (spectra.counts.shape, spectra.counts[0].sum()) == (shape, total)
    np.testing.assert_equal([spectra.live_time[0], spectra.real_time[0]], [live, real])
    if polynomial is None:
        assert spectra.energy_edges is None
    else:
        expected = np.polyval(polynomial[::-1], np.arange(shape[1] + 1))
        np.testing.assert_allclose(spectra.energy_edges, expected, atol=0.02)


def test_a_radiacode_background_has_no_start_time(shared):
    spectra = read_spectra(shared / "data/spectra/files/i131_csi.xml")
    assert spectra.start_time.tolist() == ["2022-12-14T14:08:48", ""]


def test_published_file_of_many_records(shared):
    spectra = read_spectra(shared / "data/spectra/files/simulated_nai.pcf")
    assert (spectra.counts.shape, spectra.live_time[0]) == ((77, 1024), 1)
    assert spectra.counts[0].sum() == pytest.approx(3752.97, abs=0.01)
    assert spectra.counts.sum() == pytest.approx(508_827.4, abs=0.1)


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [
        ("spc", "SpcBinaryInt"),
        ("spc", "SpcAscii"),
        ("CHN", "Chn"),
        ("cnf", "Cnf"),
        ("pcf", "Pcf"),
        ("n42", "N42_2006"),
    ],
)
def test_formats_keep_every_channel(save, tmp_path, suffix, kind):
    parsed = SpecUtils.SpecFile()
    parsed.loadFile(str(save("a.spe", spe(calibration="5 20"))), SpecUtils.ParserType.Auto)
    parsed.writeAllToFile(str(tmp_path / f"b.{suffix}"), SpecUtils.SaveSpectrumAsType[kind])
    spectra = read_spectra(tmp_path / f"b.{suffix}")
    np.testing.assert_array_equal(spectra.counts, [COUNTS])
    np.testing.assert_allclose(spectra.energy_edges, 5 + 20 * np.arange(129), rtol=1e-4)
    assert spectra.live_time == [296]


def test_chn_without_calibration(tmp_path):
    head = struct.pack("<hHH2sII8s4sHH", -1, 1, 1, b"00", 3000, 2500, b"01JAN201", b"1200", 0, 128)
    tail = struct.pack("<hh3f", -102, 0, 0, 1, 0).ljust(512, b"\0")
    (tmp_path / "a.chn").write_bytes(head + COUNTS.astype("<u4").tobytes() + tail)
    spectra = read_spectra(tmp_path / "a.chn")
    assert (spectra.energy_edges, spectra.live_time[0], spectra.real_time[0]) == (None, 50, 60)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_nothing_is_invented_and_any_title_reads(save, encoding):
    spectra = read_spectra(
        save("a.spe", spe("Mesure 5 uCi" + "é" * ("16" not in encoding), "0 300"), encoding)
    )
    assert spectra.titles[0] in ("Mesure 5 uCié", "Mesure 5 uCi")
    assert spectra.energy_edges is None
    assert np.isnan(spectra.live_time[0])
    assert spectra.duration == [300]


def test_radiacode_live_time_is_never_estimated(save):
    spectra = read_spectra(save("a.xml", radiacode()))
    assert np.isnan(spectra.live_time).all()
    assert spectra.duration.tolist() == [60, 900]
    stated = read_spectra(save("b.xml", radiacode("<LiveTime>58.5</LiveTime>")))
    np.testing.assert_equal(stated.live_time, [58.5, NAN])


@pytest.mark.parametrize(
    ("head", "line", "first_edges"),
    [
        ("", "{i},{count}", None),
        ("", "{count}", None),
        ("Channel,Counts\n", "{j}, {count}", None),
        ("My sample\n\nKanal;Impulse\n", "{i};{count};", None),
        ("", "{i}   {count}", None),
        ("Energy (keV),Counts\n", "{kev},{count}", [-2.5, 0]),
        ("Channel\tEnergy\tCounts\n", "{i}\t{comma}\t{count}", [-2.5, 0]),
        ("Bin centre keV,Counts\n", "{kev},{count}", [-3.75, -1.25]),
        ("", "{kev},{count}", [-2.5, 0]),
        ("", "{j}.125,{count}", [1.125, 2.125]),
        pytest.param("# A setting of the device: on\n" * 70, "{i},{count}", None, id="preamble"),
        ("Energy,Counts,Note\nkeV,1/bin,text\n", "{kev},{count},fine", [-2.5, 0]),
    ],
)
def test_channel_csv(save, head, line, first_edges):
    lines = [
        line.format(i=i, j=i + 1, count=count, kev=kev, comma=str(kev).replace(".", ","))
        for i, (count, kev) in enumerate(zip(COUNTS, 2.5 * np.arange(-1, 127), strict=True))
    ]
    spectra = read_spectra(save("a.csv", head + "\r\n".join(lines), "utf-8-sig"))
    np.testing.assert_array_equal(spectra.counts, [COUNTS])
    edges = spectra.energy_edges
    assert (None if edges is None else edges[:2].tolist()) == first_edges


def test_times_above_a_channel_csv(save):
    text = "Live time (s):,58.5\nReal Time: 60 s\n" + "\n".join(f"{i},7" for i in range(16))
    spectra = read_spectra(save("a.csv", text))
    assert (spectra.live_time[0], spectra.real_time[0]) == (58.5, 60)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.spe", spe()[:400], "cut short"),
        ("a.spe", "hello", "not a spectrum"),
        ("a.csv", "", "not a spectrum"),
        ("a.csv", "\n".join(f"{i}," for i in range(20)), "which column"),
        ("a.csv", "\n".join(f"{i or '#DIV/0!'},4" for i in range(20)), "line 1"),
        ("a.csv", "\n".join(f"{i},{'n/a' if i == 1 else 4}" for i in range(20)), "line 2"),
        ("a.csv", "\n".join(f"{i},{'x' if i == 9 else 4}" for i in range(20)), "line 10"),
        ("a.csv", "\n".join(f"{i},4" for i in range(20) if i != 9), "missing after 8"),
        ("a.csv", "\n".join(f"{i * 3},5 {40 + i % 7}" for i in range(20)), "line 1"),
        ("a.csv", "\n".join(f"{i},4,5" for i in range(20)), "which column"),
        ("a.csv", "\n".join(f"{i};{'1.234' if i else 4}" for i in range(20)), "thousands"),
    ],
)
def test_damaged_files_are_named(save, name, text, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read_spectra(save(name, text))


def test_n42_that_stops_halfway(tmp_path):
    write_n42(tmp_path / "a.n42", COUNTS)
    (tmp_path / "a.n42").write_bytes((tmp_path / "a.n42").read_bytes()[:-150])
    with pytest.raises(ValueError, match="cut short"):
        read_spectra(tmp_path / "a.n42")


def test_class_folders(save, tmp_path):
    save("background/run10.spe", spe("ten", calibration="2 20"))
    save("background/run2.spe", spe("two", calibration="2 20"))
    save("background/._run2.spe", "litter")
    save("index.csv", "file,class")
    save("iodine/a.xml", radiacode())
    with pytest.warns(UserWarning, match="1 of 3 spectra were rebinned"):
        spectra = read_spectra(tmp_path)
    assert spectra.labels.tolist() == ["background", "background", "iodine"]
    assert spectra.titles.tolist() == ["two", "ten", "EnergySpectrum"]
    np.testing.assert_array_equal(spectra.counts[0], COUNTS)
    np.testing.assert_array_equal(spectra.counts[2], np.tile(COUNTS, 2).reshape(-1, 2).sum(axis=1))


def test_spectra_without_calibration_are_not_rebinned(save, tmp_path):
    save("a.spe", spe())
    save("b.spe", spe(calibration="2 20"))
    with pytest.warns(UserWarning, match="a.spe has no energy calibration"):
        assert read_spectra(tmp_path).energy_edges is None
    save("c.xml", radiacode())
    with pytest.raises(ValueError, match="128 channels from 0 do not match the 256"):
        read_spectra(tmp_path)


def test_three_detectors_keep_their_totals(shared, tmp_path):
    for name in ("am241_csi.n42", "beach_hpge.cnf", "eu152_hpge.Chn"):
        shutil.copy(shared / "data/spectra/files" / name, tmp_path)
    with pytest.warns(UserWarning, match="2 of 3 spectra were rebinned"):
        spectra = read_spectra(tmp_path)
    assert spectra.counts.sum(axis=1).tolist() == [306_058, 683_658, 4_433_622]
    assert spectra.energy_edges[spectra.counts[2].argmax()] == pytest.approx(121.8, abs=3)


def test_txt_spectra_are_read_and_notes_skipped(save, tmp_path):
    save("a/1.csv", "\n".join(map(str, COUNTS)))
    save("b/1.txt", "\n".join(map(str, COUNTS)))
    save("b/notes.txt", "Measured on the roof.")
    with pytest.warns(UserWarning, match=r"Skipped 1 file \(.txt\).*notes.txt"):
        assert read_spectra(tmp_path).labels.tolist() == ["a", "b"]
    save("c/notes.txt", "Not measured yet.")
    with pytest.raises(ValueError, match="c holds no spectra"):
        read_spectra(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("stated", "seconds"),
    [
        ("PT25H", 90_000),
        ("P1DT1H", 90_000),
        ("P1D", 86_400),
        (" P0Y0M2DT0H0M0S\n", 172_800),
        ("P0DT2M1.5S", 121.5),
    ],
)
def test_durations_with_days(save, tmp_path, stated, seconds, encoding):
    write_n42(tmp_path / "a.n42", COUNTS, live_time=7, real_time=7, titles="P1D é", synthetic=False)
    text = (tmp_path / "a.n42").read_text("utf-8").replace("PT7S", stated)
    spectra = read_spectra(save("b.n42", text, encoding))
    assert (spectra.live_time[0], spectra.real_time[0]) == (seconds, seconds)
    np.testing.assert_array_equal(spectra.counts, [COUNTS])
    assert spectra.titles.tolist() == ["P1D é"]


def test_a_month_is_no_duration(save, tmp_path):
    write_n42(tmp_path / "a.n42", COUNTS, live_time=7)
    with pytest.raises(ValueError, match=r"b\.n42 states P1M"):
        read_spectra(save("b.n42", (tmp_path / "a.n42").read_text().replace("PT7S", "P1M")))


def test_the_first_channel_number_counts(save, tmp_path):
    head = struct.pack("<hHH2sII8s4sHH", -1, 1, 1, b"00", 50, 50, b"01JAN201", b"1200", 100, 128)
    tail = struct.pack("<hh3f", -102, 0, 5, 3, 0).ljust(512, b"\0")
    (tmp_path / "a.chn").write_bytes(head + COUNTS.astype("<u4").tobytes() + tail)
    save("b.spe", spe(calibration="5 3").replace("0 127", "100 227"))
    spectra = read_spectra(tmp_path)
    np.testing.assert_array_equal(spectra.counts, [COUNTS, COUNTS])
    np.testing.assert_allclose(spectra.energy_edges, 5 + 3 * np.arange(100, 229))


def test_other_channel_numbers_are_not_matched_by_position(save, tmp_path):
    save("a.spe", spe())
    save("b.spe", spe().replace("0 127", "100 227"))
    with pytest.raises(ValueError, match="channels from 0 do not match the 128 from 100"):
        read_spectra(tmp_path)


def test_an_output_folder_with_a_first_channel_reads_back(save, tmp_path):
    for name in ("a/1", "a/2", "a/3", "b/1", "b/2"):
        save(f"in/{name}.spe", spe().replace("0 127", "100 227"))
    open_media(tmp_path / "in").resample(Oversampler(random_state=0), tmp_path / "out")
    assert read_spectra(tmp_path / "out").synthetic.tolist() == [False] * 5 + [True]


def test_large_counts_are_exact(save, tmp_path):
    large = COUNTS + 123_456_789 * (np.arange(128) % 3 == 0)
    text = spe().replace("\r\n".join(map(str, COUNTS)), "\r\n".join(map(str, large)))
    np.testing.assert_array_equal(read_spectra(save("a.spe", text)).counts, [large])
    write_n42(tmp_path / "a.n42", rows := [large, COUNTS, large + 1, large[::-1]])
    np.testing.assert_array_equal(read_spectra(tmp_path / "a.n42").counts, rows)


@pytest.mark.parametrize(("suffix", "kind"), [("spc", "SpcBinaryInt"), ("cnf", "Cnf")])
def test_large_binary_counts_are_exact(save, tmp_path, suffix, kind):
    parsed, path = SpecUtils.SpecFile(), tmp_path / f"b.{suffix}"
    parsed.loadFile(str(save("a.spe", spe(calibration="5 20"))), SpecUtils.ParserType.Auto)
    parsed.writeAllToFile(str(path), SpecUtils.SaveSpectrumAsType[kind])
    large = COUNTS + 123_456_789 * (np.arange(128) == 50)
    old, new = (each.astype("<u4").tobytes() for each in (COUNTS, large))
    path.write_bytes(path.read_bytes().replace(old, new))
    np.testing.assert_array_equal(read_spectra(path).counts, [large])


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="cannot set the time zone")
@pytest.mark.parametrize("zone", ["UTC0", "EST5EDT", "JST-9"])
def test_start_times_are_as_stated_in_any_time_zone(save, tmp_path, monkeypatch, zone):
    stated = ["2021-07-01T10:00:00", "", "2020-01-01T10:00:00.250000+02:00", "2019-05-05T01:00:00Z"]
    write_n42(tmp_path / "a.n42", [COUNTS] * 4, start_time=stated)
    save("b.spe", "$DATE_MEA:\r\n02/09/2018 10:03:36\r\n" + spe())
    save("c.spe", spe())
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        found = read_spectra(tmp_path).start_time.tolist()
    time.tzset()
    assert found == [*stated[:3], "2019-05-05T01:00:00+00:00", "2018-02-09T10:03:36", ""]
