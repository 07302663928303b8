"""From what is typed on the command line to the library's parameters."""

import ast
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import typer

from upwell.files.reading import STANDARD_STREAM

STRATEGIES = ("auto", "minority", "not minority", "not majority", "all")
_SIZE = r"\s*(.+?)\s*[=:]\s*([0-9][0-9_]*)\s*(?:,|$)"
_OWN_OPTIONS = {
    "sampling_strategy": "--strategy",
    "random_state": "--seed",
    "column_kinds": "--kind",
    "bounds": "--bounds",
    "rules": "--rule",
    "find_rules": "--no-find-rules",
}


def option(metavar: str, text: str, *names: str, **limits: Any) -> object:
    return typer.Option(*names, metavar=metavar, help=text, **limits)


def destination(path: Path, output: Path | None) -> tuple[Path, str, TextIO]:
    """The output, its name in a summary, and where to print that so as not to spoil the table."""
    if output is None and path != STANDARD_STREAM:
        raise ValueError("Name the output with -o FILE, or pass -o - for standard output.")
    if output is None or output == STANDARD_STREAM:
        return STANDARD_STREAM, "standard output", sys.stderr
    return output, str(output), sys.stdout


def parse_strategy(texts: Sequence[str]) -> str | float | dict[str, int]:
    """A name, a ratio, or the size of each class by the class's text."""
    text = ",".join(texts).strip() or "auto"
    if (name := re.sub("[-_]", " ", text.lower())) in STRATEGIES:
        return name
    with suppress(ValueError):
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    with suppress(ValueError, SyntaxError, TypeError):
        if isinstance(sizes := ast.literal_eval(text), dict):
            return {str(label): size for label, size in sizes.items()}
    if not re.sub(_SIZE, "", text):
        return {label: int(size) for label, size in re.findall(_SIZE, text)}
    raise ValueError(
        f"Cannot read --strategy {text!r}. Use {', '.join(STRATEGIES).replace('not ', 'not-')}, "
        "a ratio such as 0.5, or sizes such as fraud=500."
    )


def _literal(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    with suppress(ValueError, SyntaxError, TypeError):
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    return text


def _split(text: str, option: str, example: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not name:
        raise ValueError(f"Cannot read {option} {text!r}. Write it like {option} {example}.")
    return name.strip(), value.strip()


def parse_settings(texts: Sequence[str]) -> dict[str, Any]:
    """The method's own parameters."""
    settings = {}
    for name, value in (_split(text, "--set", "alpha=2") for text in texts):
        name = name.replace("-", "_")
        if name in _OWN_OPTIONS:
            raise ValueError(f"Use {_OWN_OPTIONS[name]} instead of --set {name}.")
        settings[name] = _literal(value)
    return settings


def parse_kinds(texts: Sequence[str]) -> dict[str, str]:
    """The kind of each column that the user names."""
    pairs = (_split(text, "--kind", "zip=category") for text in texts)
    return {name: kind.lower().replace("-", "_") for name, kind in pairs}


def parse_bounds(texts: Sequence[str]) -> dict[str, tuple[Any, Any]] | tuple[Any, Any] | None:
    """The bounds of each column that the user names, or one pair for all columns."""
    if len(texts) == 1 and "=" not in texts[0]:
        return _ends(texts[0])
    pairs = (_split(text, "--bounds", "age=18:90") for text in texts)
    return {name: _ends(ends) for name, ends in pairs} or None


def _ends(text: str) -> tuple[Any, Any]:
    ends = [end.strip() for end in text.split(".." if ".." in text else ":")]
    if len(ends) != 2:
        raise ValueError(
            f"Cannot read the bounds {text!r}. Write LOW:HIGH, or LOW..HIGH for times of day. "
            "Either end may be left out."
        )
    low, high = (_literal(end) if end else None for end in ends)
    return low, high
