"""Spectra and pictures as the commands' input."""

from pathlib import Path
from typing import Any

from upwell.cli.methods import make_sampler
from upwell.files.media import is_media as is_media
from upwell.files.media import open_media


def load_media(path: Path, target: str | None = None) -> tuple[Any, Any, dict[str, Any]]:
    """X, y, and what else is known: "sampler", and perhaps "groups" and "live_time"."""
    media = open_media(path, target)
    sampler = make_sampler("spectra" if media.domain == "spectra" else None)
    groups = {} if media.groups is None else {"groups": media.groups}
    return media.X, media.y, {"sampler": sampler, **media.per_row, **groups}


def resample_media(
    path: Path, output: Path, *, target: str | None, method: str | None, **parameters: Any
) -> Any:
    """Write the real spectra or pictures and new ones to `output`. Returns the fitted sampler."""
    media = open_media(path, target)
    sampler = make_sampler(
        method or ("spectra" if media.domain == "spectra" else None), **parameters
    )
    media.resample(sampler, output)
    return sampler
