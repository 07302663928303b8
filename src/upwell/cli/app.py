"""The `upwell` command. Nothing here or at the top of a command's module may be slow to import."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import upwell
from upwell.cli.compare import compare
from upwell.cli.demo import demo
from upwell.cli.diagnose import diagnose
from upwell.cli.options import with_reading_options
from upwell.cli.resample import resample
from upwell.cli.train import predict, train

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (train, predict, resample, diagnose, compare, demo):
    app.command()(with_reading_options(command))


@app.callback(invoke_without_command=True)
def overview(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Find rare cases from a handful of examples, or add realistic rows for your own classifier.

    Try `upwell demo`, then `upwell train data.csv --target label -o model.upwell`.
    """
    if version:
        print(f"upwell {upwell.__version__}")
        raise typer.Exit


def _say(level: str, message: object) -> None:
    print(f"{level}: {' '.join(str(message).split())}", file=sys.stderr)


def _explain(error: Exception) -> str:
    if hasattr(error, "format_message"):
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ValueError | TypeError | OSError | ImportError | MemoryError):
        return str(error) or type(error).__name__
    return f"Unexpected {type(error).__name__}: {error}. Set UPWELL_DEBUG=1 to see where."


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status. Errors and warnings take one line each."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
            return app(list(arguments) or ["--help"], "upwell", standalone_mode=False) or 0
    except Exception as error:
        if os.environ.get("UPWELL_DEBUG"):
            raise
        _say("Error", _explain(error))
        return getattr(error, "exit_code", 1)


def main() -> None:
    """Run the process's command line."""
    # Unwinding, unlike the default action, removes a half-written draft.
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGBREAK"):
        # Each system has only some of these, and one that nohup ignores must stay ignored.
        if (stop := getattr(signal, name, None)) and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    # A column's name must not fail a finished job in a terminal that cannot show it.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make many objects that never die. Collecting only the young ones while
    # running, and none at exit, saves a fifth of a small job's time.
    gc.set_threshold(50_000, 10, 1000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
