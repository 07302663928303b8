"""Oversampling for classifiers that have a handful of examples of the class that matters."""

from importlib import import_module

import lazy_loader

# The names in __init__.pyi load on first use, so `upwell --help` does not wait for scikit-learn.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("upwell")
    return _load(name)
