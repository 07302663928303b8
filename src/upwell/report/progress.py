"""The progress bar of the commands and of `compare`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]


@contextmanager
def progress(quiet: bool, forced: bool = False) -> Iterator[Callable[[str, int | None], Advance]]:
    """Gives a function that starts a stage of the work, from its name and its size if known.

    The bar is on standard error. Unless it is `forced`, only a terminal or a notebook shows it.
    """
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    if quiet or not (live or forced):
        yield lambda name, size: lambda amount: None
        return
    columns = *Progress.get_default_columns(), TextColumn("{task.completed:,}")
    bar = Progress(*columns, console=console, transient=live, redirect_stdout=False)

    def stage(name: str, size: int | None) -> Advance:
        for finished in bar.task_ids:
            bar.remove_task(finished)
        task = bar.add_task(name, total=size)
        return lambda amount: bar.update(task, advance=amount, refresh=console.is_jupyter)

    with bar:
        yield stage
