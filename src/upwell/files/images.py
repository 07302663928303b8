"""Folders of pictures, with one subfolder per class, to arrays and back."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, ImageSequence, PngImagePlugin, TiffImagePlugin

from upwell.files.class_folders import PICTURE_SUFFIXES, ClassFolder

MAX_BYTES = 4 * 2**30
_SYNTHETIC = "Synthetic picture made by upwell."


@dataclass(frozen=True)
class Pictures:
    """Pictures of one size.

    Attributes
    ----------
    pixels : ndarray
        Shape (pictures, height, width) for grey, with a last axis of 3 for colour, or of 4 with
        transparency. The dtype is uint8, or uint16 for 16-bit grey.
    labels, files : ndarray
        Each picture's class and path.
    synthetic : ndarray
        True for the pictures that upwell made.
    """

    pixels: NDArray[np.uint8 | np.uint16]
    labels: NDArray[np.str_]
    files: NDArray[np.str_]
    synthetic: NDArray[np.bool_]


def read_pictures(folder: str | PathLike[str], *, size: tuple[int, int] | None = None) -> Pictures:
    """Read a folder that has one subfolder of pictures per class.

    Pictures are turned upright as their EXIF data says. If any is in colour, all become colour.
    A file that would lose something, such as a stack of pages or 16-bit colour, is refused.

    Parameters
    ----------
    folder : str or path
        Holds `CLASS/NAME.png`, or JPEG, BMP, GIF, TIFF, WebP, PGM or PPM files.
    size : (height, width), optional
        Scale every picture to this. By default, to the most frequent size.

    Returns
    -------
    Pictures
        With `pixels`, `labels`, `files` and `synthetic`.

    Examples
    --------
    >>> import tempfile
    >>> cats = Path(tempfile.mkdtemp(), "cat")
    >>> cats.mkdir()
    >>> Image.new("RGB", (64, 48)).save(cats / "1.png")
    >>> read_pictures(cats.parent).pixels.shape
    (1, 48, 64, 3)
    """
    listed = ClassFolder(Path(folder))
    classes = listed.select(lambda path: path.suffix.lower() in PICTURE_SUFFIXES)
    if not classes or None in classes.values():
        raise ValueError(f"{folder} needs one subfolder of pictures per class, such as cat/.")
    listed.check_skipped(classes, "pictures")
    _check_size(len(classes), sum(_checked_bytes(path, size) for path in classes))
    arrays, synthetic = map(list, zip(*(_decode(path, size) for path in classes), strict=True))
    depths = {array.itemsize: path for array, path in zip(arrays, classes, strict=True)}
    if len(depths) > 1:
        raise ValueError(f"{depths[2]} has 16-bit pixels and {depths[1]} has 8. Save all alike.")
    (height, width), alike = Counter(array.shape[:2] for array in arrays).most_common(1)[0]
    if others := len(arrays) - alike:
        message = f"{others} picture(s) were scaled to the most frequent size, {width} x {height}."
        warnings.warn(message, stacklevel=2)

    richest = max(arrays, key=lambda array: array.shape[2:])
    shape = len(arrays), height, width, *richest.shape[2:]
    _check_size(len(arrays), math.prod(shape) * richest.itemsize)
    pixels = np.empty(shape, richest.dtype)
    for i in reversed(range(len(arrays))):  # Each is let go once copied, which halves the memory.
        pixels[i] = _fitted(arrays.pop(), shape[1:])
    files = np.array([str(path) for path in classes])
    return Pictures(pixels, np.array(list(classes.values())), files, np.array(synthetic))


def read_picture(path: Path, shape: tuple[int, ...], bits: int) -> NDArray[np.uint8 | np.uint16]:
    """One picture, with the size, colours and depth of those that a model was trained on."""
    _checked_bytes(path, None)
    pixels = _decode(path, None)[0]
    if 8 * pixels.itemsize > bits:
        pixels = (pixels >> 8).astype(np.uint8)
    # 257 takes 8-bit white to 16-bit white.
    return _fitted(pixels, shape) * (np.uint16(257) if 8 * pixels.itemsize < bits else 1)


def _fitted(pixels: NDArray, shape: tuple[int, ...]) -> NDArray:
    mode = {3: "RGB", 4: "RGBA"}.get(math.prod(shape[2:]), "L") if pixels.itemsize == 1 else "I"
    image = Image.fromarray(pixels).convert(mode)
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR), pixels.dtype)


def write_synthetic_picture(path: Path, pixels: NDArray[np.uint8 | np.uint16]) -> None:
    """Save one new picture as a PNG whose description says that it is synthetic."""
    text = PngImagePlugin.PngInfo()
    text.add_text("Description", _SYNTHETIC)
    Image.fromarray(pixels).save(path, "PNG", pnginfo=text)


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        # Given a name, Pillow maps an uncompressed TIFF into memory and garbles a turned one.
        with path.open("rb") as file, Image.open(file) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as a picture: {error}") from None


def _checked_bytes(path: Path, size: tuple[int, int] | None) -> int:
    """The bytes that a picture will take, from its header. Refuses what Pillow would cut down."""
    with _opened(path) as image:
        bands, deep = len(image.getbands()), image.mode.startswith("I")
        # A camera's further JPEG frames, and TIFF pages with bit 0 of tag 254, are previews.
        bits, pages = [8], 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        if isinstance(image, TiffImagePlugin.TiffImageFile):
            bits = image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, bits)
            tags = (page.getexif() for page in ImageSequence.Iterator(image))
            pages = sum(not each.get(254, 0) & 1 for each in tags)
            image.seek(0)
        elif image.format in ("PNG", "PPM"):
            stored: Any = image.tile[0][3]  # A raw mode, for PPM beside the largest value.
            wide = ";16" in stored if isinstance(stored, str) else int(stored[-1]) > 255
            bits = [16 if wide else 8]
        losses = {
            f"has {pages} pages or frames. Save each as a picture of its own": pages > 1,
            f"has {len(bits)} channels, of which {bands} can be read. Drop some": len(bits) > bands,
            "has 16-bit colour. Save it as 8-bit colour or 16-bit grey": bands > 1 and bits[0] > 8,
            "has signed or 32-bit pixels. Save it with 8 or 16 bits, unsigned": image.mode == "F"
            or (image.mode == "I" and image.format == "TIFF"),
        }
        if loss := next((text for text, found in losses.items() if found), None):
            raise ValueError(f"{path} {loss}, or pass an array in Python.")
        return math.prod(size or image.size) * (2 if deep else bands)


def _decode(path: Path, size: tuple[int, int] | None) -> tuple[NDArray, bool]:
    """A picture's upright pixels in the plainest mode that holds them, and its synthetic mark."""
    with _opened(path) as image:
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.mode.startswith("I"):
            mode = "I"
        elif image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
            mode = "RGBA"
        upright = ImageOps.exif_transpose(image).convert(mode)
        scaled = upright.resize(size[::-1], Image.Resampling.BILINEAR) if size else upright
        pixels = np.asarray(scaled, np.uint16 if mode == "I" else np.uint8)
        return pixels, image.info.get("Description") == _SYNTHETIC


def _check_size(pictures: int, needed: int) -> None:
    if needed > MAX_BYTES:
        raise ValueError(
            f"{pictures:,} pictures take {needed / 2**30:.1f} GB, over the limit of "
            f"{MAX_BYTES // 2**30} GB. Scale them to the size your classifier uses."
        )
