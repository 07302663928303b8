"""The samplers by the names that the command knows them by."""

from typing import Any

import upwell

DEFAULT_METHOD = "default"
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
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


def make_sampler(method: str | None, **settings: Any) -> Any:
    """Build the sampler that `method` names, or the default for None."""
    method = method or DEFAULT_METHOD
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
    class_name, preset = METHODS[method]
    sampler = getattr(upwell, class_name)(**preset)
    known = sampler.get_params()
    for name in settings:
        if name not in known:
            raise ValueError(
                f"The method {method} has no setting {name!r}. It has {', '.join(known)}."
            )
    return sampler.set_params(**settings)
