"""Writing a file so that it appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_output(path: Path, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that cannot be written or would alter an input.

    An input of - stands for the file, if any, that standard input comes from.
    """
    if not path.parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist. Create it first.")
    for source in inputs:
        source = Path("/dev/stdin") if str(source) == "-" else source
        if path.exists() and source.exists() and path.samefile(source):
            raise ValueError(f"The output {path} is the input. Choose another name.")
        if source.is_dir() and path.resolve().is_relative_to(source.resolve()):
            raise ValueError(f"The output {path} is inside the input folder. Put it elsewhere.")


@contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, and move what is written there to `path` if no error occurs.

    The temporary path has the same name and does not exist yet. It may become a file or a folder.
    """
    path = Path(path)
    check_output(path)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise ValueError(f"The output {path} is a device or a pipe. Name a file.")
    path = path.resolve()
    # A rename is atomic only within one file system, so the draft lies beside its destination.
    with tempfile.TemporaryDirectory(prefix=".upwell-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield draft
        if path.is_file():
            shutil.copymode(path, draft)
        draft.replace(path)
