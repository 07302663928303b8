"""Folders of pictures, with one subfolder per class, to arrays and back."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from upwell.files.class_folders import PICTURE_SUFFIXES, check_skipped, files_by_class

MAX_BYTES = 4 * 2**30
_SYNTHETIC = "Synthetic picture made by upwell."
_SIDEWAYS = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height."""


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

    Parameters
    ----------
    folder : str or path
        Holds `CLASS/NAME.png`, or JPEG, BMP, GIF, TIFF, WebP, PGM or PPM files.
    size : (height, width), optional
        Scale every picture to this. By default, to the most frequent size.

    Returns
    -------
    Pictures
        With `pixels`, `labels` and `files`.
    """
    folder = Path(folder)
    classes = files_by_class(folder, lambda path: path.suffix.lower() in PICTURE_SUFFIXES)
    if not classes or None in classes.values():
        raise ValueError(
            f"{folder} needs one subfolder of pictures per class, such as cat/ and dog/."
        )
    check_skipped(folder, classes, "pictures")
    sizes, modes = zip(*map(_describe, classes), strict=True)
    mode = _common_mode(dict(zip(modes, classes, strict=True)))
    height, width = size or Counter(sizes).most_common(1)[0][0]
    if size is None and (others := len(sizes) - sizes.count((height, width))):
        warnings.warn(
            f"{others} picture(s) were scaled to the most frequent size, {width} x {height}.",
            stacklevel=2,
        )

    shape = (len(classes), height, width, *([len(mode)] if mode.startswith("RGB") else []))
    dtype = np.dtype(np.uint16 if mode == "I" else np.uint8)
    if (needed := np.prod(shape, dtype=float) * dtype.itemsize) > MAX_BYTES:
        raise ValueError(
            f"{len(classes):,} pictures of {width} x {height} take {needed / 2**30:.1f} GB, over "
            f"the limit of {MAX_BYTES // 2**30} GB. Scale them to the size your classifier uses."
        )
    pixels = np.empty(shape, dtype)
    synthetic = np.zeros(len(classes), bool)
    for i, path in enumerate(classes):
        with _opened(path) as image:
            synthetic[i] = image.info.get("Description") == _SYNTHETIC
            upright = ImageOps.exif_transpose(image).convert(mode)
            pixels[i] = upright.resize((width, height), Image.Resampling.BILINEAR)
    files = np.array([str(path) for path in classes])
    return Pictures(pixels, np.array(list(classes.values())), files, synthetic)


def write_synthetic_picture(path: Path, pixels: NDArray[np.uint8 | np.uint16]) -> None:
    """Save one new picture as a PNG whose description says that it is synthetic."""
    text = PngImagePlugin.PngInfo()
    text.add_text("Description", _SYNTHETIC)
    Image.fromarray(pixels).save(path, "PNG", pnginfo=text)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as a picture: {error}") from None


def _describe(path: Path) -> tuple[tuple[int, int], str]:
    """A picture's upright height and width, and the plainest mode that holds it."""
    with _opened(path) as image:
        if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
            raise ValueError(
                f"{path} has 32-bit pixels. Save it with 8 or 16 bits, or pass an array in Python."
            )
        sideways = image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
        size = image.size if sideways else (image.height, image.width)
        if image.mode.startswith("I"):
            return size, "I"
        if image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
            return size, "RGBA"
        return size, "L" if image.mode in ("1", "L", "LA") else "RGB"


def _common_mode(example_of: dict[str, Path]) -> str:
    if "I" in example_of and len(example_of) > 1:
        other = next(path for mode, path in example_of.items() if mode != "I")
        raise ValueError(f"{example_of['I']} has 16-bit pixels and {other} has 8. Save all alike.")
    return max(example_of, key=len)
