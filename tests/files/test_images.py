import numpy as np
import pytest
from PIL import Image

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
