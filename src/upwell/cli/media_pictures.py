"""A folder of pictures as a command's input and output."""

from pathlib import Path
from typing import Any

import numpy as np

from upwell.cli.media_folders import copy_files, real_only, unused
from upwell.cli.methods import DEFAULT_METHOD, make_sampler
from upwell.files.atomic import atomic_write
from upwell.files.class_folders import PICTURE_SUFFIXES, SPECTRUM_SUFFIXES
from upwell.files.images import read_pictures, write_synthetic_picture

_FILE_SUFFIXES = PICTURE_SUFFIXES | SPECTRUM_SUFFIXES | {".parquet", ".xlsx"}


class PictureSet:
    """The real pictures in a folder, with their classes."""

    method = DEFAULT_METHOD

    def __init__(self, path: Path) -> None:
        pictures = read_pictures(path)
        real = real_only(pictures.synthetic, path)
        self.path, self.files = path, pictures.files[real]
        self.X, self.y = pictures.pixels[real], pictures.labels[real]

    def extras(self) -> dict[str, Any]:
        return {"sampler": make_sampler(self.method)}

    def resample(self, sampler: Any, output: Path) -> None:
        """Write a folder like the input, or an npz file."""
        suffix = output.suffix.lower()
        if suffix != ".npz" and (output.is_file() or suffix in _FILE_SUFFIXES):
            raise ValueError(f"Pictures go to a folder or an .npz file, and {output} is neither.")
        X, y = sampler.fit_resample(self.X, self.y)
        with atomic_write(output) as draft:
            if suffix == ".npz":
                with draft.open("wb") as file:
                    np.savez_compressed(file, X=X, y=y, synthetic=sampler.synthetic_mask_)
                return
            copy_files(self.files, self.path, draft)
            seeds = sampler.follow_seeds(self.files)
            for number, row in enumerate(range(len(self.X), len(X)), start=1):
                name = f"synthetic_{number:05d}_from_{Path(seeds[row]).stem[:80]}.png"
                write_synthetic_picture(unused(draft / y[row] / name), X[row])
