"""A diagnosis for the terminal and as HTML, from the plain data of `Diagnosis.to_dict()`."""

import io
from typing import Any

from rich.console import Console
from rich.text import Text

from upwell.report.diagnosis_sections import sections
from upwell.report.pages import data_url, render
from upwell.report.terminal import TEXT_WIDTH, print_table


def print_diagnosis(found: dict[str, Any], console: Console) -> None:
    """Print the advice, and then the findings."""
    advice = found["recommendation"]
    console.print(Text(f"Recommendation: {advice['headline']}", "bold"))
    console.print(Text(advice["reason"]), end="\n\n")
    print_code(advice["code"].rstrip(), console)
    for section in sections(found):
        console.print()
        console.print(Text(section.title, "bold"))
        if section.rows:
            print_table(section.header, section.rows, section.numeric, console)
        for paragraph in section.paragraphs:
            console.print(Text(paragraph))


def print_code(code: str, console: Console) -> None:
    """Print code with no indent and no added line breaks, so that it can be pasted."""
    console.print(Text(code, "cyan"), soft_wrap=True)


def render_text(found: dict[str, Any]) -> str:
    """The terminal's report without colour."""
    text = io.StringIO()
    print_diagnosis(
        found, Console(file=text, width=TEXT_WIDTH, color_system=None, force_jupyter=False)
    )
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def render_html(found: dict[str, Any], advise: bool = True) -> str:
    """A fragment whose styles reach nothing outside it. Every value is escaped."""
    from upwell.report.scree import DPI, scree_figure

    scree = data_url(scree_figure(found), DPI) if found["scree"] else None
    return render(
        "diagnosis.html",
        advice=advise and found["recommendation"],
        sections=sections(found),
        scree=scree,
    )
