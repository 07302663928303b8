"""Oversampling for classifiers that have a handful of examples of the class that matters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from upwell.detection.assessment import assess as assess
    from upwell.detection.predicting import predict_file as predict_file
    from upwell.detection.training import train_file as train_file
    from upwell.dimension.estimate import conformance as conformance
    from upwell.dimension.estimate import intrinsic_dimension as intrinsic_dimension
    from upwell.dimension.outcome import DimensionCapWarning as DimensionCapWarning
    from upwell.dimension.outcome import UndefinedDimensionError as UndefinedDimensionError
    from upwell.domains.spectra.live_times import equally_long as equally_long
    from upwell.evaluation.compare.comparison import compare as compare
    from upwell.evaluation.diagnose.diagnosis import diagnose as diagnose
    from upwell.evaluation.samples.plot import plot_samples as plot_samples
    from upwell.files.loading import load_dataset as load_dataset
    from upwell.files.spectra import read_spectra as read_spectra
    from upwell.models.classifier import ResampledClassifier as ResampledClassifier
    from upwell.models.pipeline import ResamplingPipeline as ResamplingPipeline
    from upwell.models.rare.classifier import RareClassifier as RareClassifier
    from upwell.models.saved.model import load_model as load_model
    from upwell.models.selection import OversamplerCV as OversamplerCV
    from upwell.resampling import resample_file as resample_file
    from upwell.samplers.base import NothingToAddWarning as NothingToAddWarning
    from upwell.samplers.batches import iter_batches as iter_batches
    from upwell.samplers.default import Oversampler as Oversampler
    from upwell.samplers.manifold import DAEOversampler as DAEOversampler
    from upwell.samplers.manifold import KernelPCAOversampler as KernelPCAOversampler
    from upwell.samplers.manifold import LocalPCAOversampler as LocalPCAOversampler
    from upwell.samplers.manifold import ManifoldOversampler as ManifoldOversampler
    from upwell.samplers.pca import PCAOversampler as PCAOversampler
    from upwell.samplers.spark import resample_spark as resample_spark
    from upwell.samplers.spectra import SpectraOversampler as SpectraOversampler
    from upwell.samplers.swim import SWIM as SWIM
    from upwell.synthesis.synthesiser import OutputTooLargeError as OutputTooLargeError
    from upwell.tables.encoding import Encoder as Encoder
    from upwell.tables.rules.declared import BrokenRuleWarning as BrokenRuleWarning

# Names load on first use, so that `upwell --help` does not wait for scikit-learn.
_MODULE_OF = {
    "BrokenRuleWarning": "tables.rules.declared",
    "DAEOversampler": "samplers.manifold",
    "DimensionCapWarning": "dimension.outcome",
    "Encoder": "tables.encoding",
    "KernelPCAOversampler": "samplers.manifold",
    "LocalPCAOversampler": "samplers.manifold",
    "ManifoldOversampler": "samplers.manifold",
    "NothingToAddWarning": "samplers.base",
    "OutputTooLargeError": "synthesis.synthesiser",
    "Oversampler": "samplers.default",
    "OversamplerCV": "models.selection",
    "PCAOversampler": "samplers.pca",
    "RareClassifier": "models.rare.classifier",
    "ResampledClassifier": "models.classifier",
    "ResamplingPipeline": "models.pipeline",
    "SWIM": "samplers.swim",
    "SpectraOversampler": "samplers.spectra",
    "UndefinedDimensionError": "dimension.outcome",
    "assess": "detection.assessment",
    "compare": "evaluation.compare.comparison",
    "conformance": "dimension.estimate",
    "diagnose": "evaluation.diagnose.diagnosis",
    "equally_long": "domains.spectra.live_times",
    "intrinsic_dimension": "dimension.estimate",
    "iter_batches": "samplers.batches",
    "load_dataset": "files.loading",
    "load_model": "models.saved.model",
    "plot_samples": "evaluation.samples.plot",
    "predict_file": "detection.predicting",
    "read_spectra": "files.spectra",
    "resample_file": "resampling",
    "resample_spark": "samplers.spark",
    "train_file": "detection.training",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("upwell")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'upwell' has no attribute {name!r}")
    return getattr(import_module(f"upwell.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
