import struct
import zlib

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from upwell.files import images
from upwell.files.images import read_pictures, write_synthetic_picture


def save(path, pixels, **options):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(np.iinfo(dtype).max, size=shape, dtype=dtype)


@pytest.mark.parametrize(
    "pixels", [noise(6, 9), noise(6, 9, 3), noise(6, 9, 4), noise(6, 9, dtype=np.uint16)]
)
def test_pixels_survive(tmp_path, pixels):
    save(tmp_path / "cat/a.PNG", pixels)
    (tmp_path / "cat/Thumbs.db").write_text("litter")
    write_synthetic_picture(tmp_path / "cat/b.png", pixels)
    pictures = read_pictures(tmp_path)
    np.testing.assert_array_equal(pictures.pixels, np.stack([pixels, pixels]), strict=True)
    assert (pictures.labels.tolist(), pictures.synthetic.tolist()) == (["cat"] * 2, [False, True])


def test_grey_among_colour_and_turned_by_exif(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    save(tmp_path / "a/1.png", noise(6, 9, 3))
    save(tmp_path / "b/1.png", np.rot90(noise(6, 9)), exif=exif)
    np.testing.assert_array_equal(read_pictures(tmp_path).pixels[1], np.dstack([noise(6, 9)] * 3))


def test_other_sizes_are_scaled(tmp_path):
    for name, side in [("a/1", 12), ("a/2", 6), ("b/1", 6)]:
        save(tmp_path / f"{name}.png", noise(side, side))
    with pytest.warns(UserWarning, match="most frequent size, 6 x 6"):
        assert read_pictures(tmp_path).pixels.shape == (3, 6, 6)
    assert read_pictures(tmp_path, size=(4, 8)).pixels.shape == (3, 4, 8)


def test_refusals(tmp_path, monkeypatch):
    save(tmp_path / "loose.png", noise(6, 9))
    with pytest.raises(ValueError, match="one subfolder"):
        read_pictures(tmp_path)
    save(tmp_path / "a/1.png", noise(60, 90))
    with monkeypatch.context() as patch:
        patch.setattr(images, "MAX_BYTES", 100)
        with pytest.raises(ValueError, match="limit"):
            read_pictures(tmp_path)
    (tmp_path / "a/2.png").write_bytes((tmp_path / "a/1.png").read_bytes()[:999])
    with pytest.raises(ValueError, match=r"2\.png cannot be read"):
        read_pictures(tmp_path)


def test_no_file_or_class_is_lost_silently(tmp_path):
    save(tmp_path / "a/1.png", noise(6, 9))
    save(tmp_path / "b/1.jfif", noise(6, 9), format="JPEG")
    for name in ("a/2.heic", "a/notes", "a/.DS_Store", "a/Thumbs.db", "index.csv"):
        (tmp_path / name).write_text("other")
    with pytest.warns(UserWarning, match=r"Skipped 2 files \(.heic, no suffix\)"):
        assert read_pictures(tmp_path).labels.tolist() == ["a", "b"]
    (tmp_path / "b/1.jfif").rename(tmp_path / "b/1.raw")
    with pytest.raises(ValueError, match=r"b holds no pictures .* 1 file \(.raw\)"):
        read_pictures(tmp_path)


@pytest.mark.parametrize("shape", [(6, 9), (6, 9, 3), (6, 9, 4)])
@pytest.mark.parametrize(
    ("name", "options"),
    [("tif", {}), ("tif", {"compression": "tiff_lzw"}), ("png", {})],
)
def test_every_orientation_is_read_upright(tmp_path, shape, name, options):
    stored = noise(*shape)
    upright = [stored, stored[:, ::-1], stored[::-1, ::-1], stored[::-1], stored.swapaxes(0, 1)]
    upright += [np.rot90(stored, -1), stored[::-1, ::-1].swapaxes(0, 1), np.rot90(stored)]
    for orientation, expected in enumerate(upright, start=1):
        exif = Image.Exif()
        exif[274] = orientation
        save(tmp_path / f"a/1.{name}", stored, exif=exif, **options)
        np.testing.assert_array_equal(read_pictures(tmp_path).pixels[0], expected)


def png(samples, colour_type):
    def chunk(kind, data):
        checksum = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + checksum

    rows = b"".join(b"\0" + row.tobytes() for row in samples.astype(">u2"))
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 9, 6, 16, colour_type, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def tiff(samples, photometric=2, **more):
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    bands = samples.shape[2]
    tags.update({256: 9, 257: 6, 258: (8 * samples.itemsize,) * bands, 262: photometric})
    tags.update({273: 0, 277: bands, 278: 6, 279: samples.nbytes})
    tags.update({getattr(TiffImagePlugin, name): value for name, value in more.items()})
    return b"II*\0\x08\0\0\0" + tags.tobytes(8) + samples.tobytes()


DEEP = noise(6, 9, 4, dtype=np.uint16)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("png", png(DEEP[..., :3], 2), "16-bit colour"),
        ("png", png(DEEP, 6), "16-bit colour"),
        ("png", png(DEEP[..., :2], 4), "16-bit colour"),
        ("ppm", b"P6 9 6 65535\n" + DEEP[..., :3].tobytes(), "16-bit colour"),
        ("ppm", b"P3 1 1 4095\n1 2 3\n", "16-bit colour"),
        ("tif", tiff(DEEP[..., :3]), "16-bit colour"),
        ("tif", tiff(noise(6, 9, 4), EXTRASAMPLES=0), "4 channels"),
        ("tif", tiff(DEEP[..., :1], 1, SAMPLEFORMAT=2), "signed"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_pixels_that_would_be_cut_down_are_refused(tmp_path, name, data, message):
    (tmp_path / "a").mkdir()
    (tmp_path / f"a/1.{name}").write_bytes(data)
    with pytest.raises(ValueError, match=f"1.{name} has {message}"):
        read_pictures(tmp_path)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("png", png(DEEP[..., 0], 0)),
        ("pgm", b"P5 9 6 65535\n" + DEEP[..., 0].astype(">u2").tobytes()),
        ("tif", tiff(DEEP[..., :1], 1)),
    ],
    ids=["png", "pgm", "tif"],
)
def test_16_bit_grey_is_kept(tmp_path, name, data):
    (tmp_path / "a").mkdir()
    (tmp_path / f"a/1.{name}").write_bytes(data)
    np.testing.assert_array_equal(read_pictures(tmp_path).pixels[0], DEEP[..., 0], strict=True)


@pytest.mark.parametrize("name", ["tif", "gif", "png", "webp"])
def test_a_stack_is_refused(tmp_path, name):
    more = [Image.fromarray(page) for page in noise(2, 6, 9)]
    save(tmp_path / f"a/1.{name}", noise(6, 9) // 2, save_all=True, append_images=more)
    with pytest.raises(ValueError, match="3 pages or frames"):
        read_pictures(tmp_path)


def test_a_preview_is_no_page(tmp_path):
    preview = Image.fromarray(noise(2, 3))
    save(tmp_path / "a/1.jpg", noise(6, 9), format="MPO", save_all=True, append_images=[preview])
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a/2.tif", new=True) as pages:
        Image.fromarray(noise(6, 9)).save(pages, "TIFF")
        pages.newFrame()
        preview.save(pages, "TIFF", tiffinfo={254: 1})
    np.testing.assert_array_equal(read_pictures(tmp_path).pixels[1], noise(6, 9))


def test_8_and_16_bits_are_not_mixed(tmp_path):
    save(tmp_path / "a/1.png", noise(6, 9))
    save(tmp_path / "a/2.png", DEEP[..., 0])
    with pytest.raises(ValueError, match=r"2\.png has 16-bit pixels and .*1\.png has 8"):
        read_pictures(tmp_path)
