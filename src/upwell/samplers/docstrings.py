"""Give each sampler's docstring the entries that all samplers share."""

import inspect
import re

_SECTION = re.compile(r"\n\n(\w[\w ]*)\n-{3,}\n")
_ENTRY = re.compile(r"^(\w+) : .*(?:\n    .*)*", re.MULTILINE)
_CITATION = "Bellinger et al. (2018)"
_REFERENCE = """Bellinger, Drummond and Japkowicz (2018). Manifold-based synthetic oversampling with
manifold conformance estimation. Machine Learning 107, 605-637."""
_EXAMPLE = """>>> from sklearn.datasets import load_wine
>>> from upwell import {name}
>>> X, y = load_wine(return_X_y=True)
>>> X_new, y_new = {name}(random_state=0).fit_resample(X[:65], y[:65])  # 59 rows against 6
>>> X_new.shape
(118, 13)"""


def with_shared_entries(sampler: type, base: type) -> str | None:
    """The numpydoc of `sampler`, with `base`'s parameters and attributes, and a plain example."""
    if not sampler.__doc__ or not base.__doc__:
        return sampler.__doc__
    (summary, own), (_, shared) = _sections(sampler.__doc__), _sections(base.__doc__)
    takes, merged = inspect.signature(sampler).parameters, {}
    for title in ("Parameters", "Attributes"):
        text = own.pop(title, "")
        described = _ENTRY.findall(text)
        for entry in _ENTRY.finditer(shared[title]):
            if entry[1] not in described and (title == "Attributes" or entry[1] in takes):
                text += "\n" + entry[0]
        merged[title] = text.strip()
    if _CITATION in summary:
        merged["References"] = _REFERENCE
    if sampler.__module__.startswith("upwell.samplers."):
        own.setdefault("Examples", _EXAMPLE.format(name=sampler.__name__))
    sections = [f"{title}\n{'-' * len(title)}\n{text}" for title, text in (merged | own).items()]
    return "\n\n".join([summary, *sections])


def _sections(docstring: str) -> tuple[str, dict[str, str]]:
    summary, *rest = _SECTION.split(inspect.cleandoc(docstring))
    return summary, dict(zip(rest[::2], rest[1::2], strict=True))
