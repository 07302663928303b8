"""The samplers by name. This module imports nothing heavy, since `upwell --help` lists them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from upwell.samplers.base import BaseOversampler
    from upwell.synthesis.domain import Domain

DEFAULT_METHOD = "default"
METHODS: dict[str, tuple[str, dict[str, str]]] = {
    DEFAULT_METHOD: ("Oversampler", {}),
    "swim": ("SWIM", {}),
    "swim-gmm": ("SWIM", {"density": "gmm"}),
    "swim-rbf": ("SWIM", {"density": "rbf"}),
    "pca": ("PCAOversampler", {}),
    "kernel-pca": ("KernelPCAOversampler", {}),
    "local-pca": ("LocalPCAOversampler", {}),
    "dae": ("DAEOversampler", {}),
    "manifold": ("ManifoldOversampler", {}),
    "spectra": ("SpectraOversampler", {}),
}
"""A name to the public class and its preset parameters."""


def make_sampler(method: str | None, **settings: object) -> "BaseOversampler":
    """Build the sampler that `method` names, or the default for None. "_" may stand for "-"."""
    method = (method or DEFAULT_METHOD).replace("_", "-")
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    class_name, preset = METHODS[method]
    sampler = getattr(import_module("upwell"), class_name)(**preset)
    known = sampler.get_params()
    for name in settings:
        if name not in known:
            raise ValueError(
                f"The method {method} has no setting {name!r}. It has {', '.join(known)}."
            )
    return sampler.set_params(**settings)


def sampler_for(domain: "Domain", X: Any) -> "BaseOversampler":
    """The sampler that suits the data."""
    return getattr(import_module("upwell"), domain.sampler_name(X))()
