"""Speech classification with Deep Stacking Networks.

Names load on first use, so that importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from dsn_speech.core.errors import DsnError
    from dsn_speech.workflows.benchmark import benchmark
    from dsn_speech.workflows.bundled import bundled_recipes
    from dsn_speech.workflows.check import CorpusCheck, check
    from dsn_speech.workflows.classifier import Classifier, load
    from dsn_speech.workflows.comparison import BenchmarkResult
    from dsn_speech.workflows.estimators import DBNClassifier, DSNClassifier
    from dsn_speech.workflows.evaluate import evaluate
    from dsn_speech.workflows.export import export
    from dsn_speech.workflows.feature_files import save_features
    from dsn_speech.workflows.features import extract_features
    from dsn_speech.workflows.labelling.functions import Labelling, align, classify
    from dsn_speech.workflows.results import Evaluation, RunResult
    from dsn_speech.workflows.run import run
    from dsn_speech.workflows.train import train

__all__ = [
    "BenchmarkResult",
    "Classifier",
    "CorpusCheck",
    "DBNClassifier",
    "DSNClassifier",
    "DsnError",
    "Evaluation",
    "Labelling",
    "RunResult",
    "align",
    "benchmark",
    "bundled_recipes",
    "check",
    "classify",
    "evaluate",
    "export",
    "extract_features",
    "load",
    "run",
    "save_features",
    "train",
]

_HOMES = {
    "BenchmarkResult": "workflows.comparison",
    "Classifier": "workflows.classifier",
    "CorpusCheck": "workflows.check",
    "DBNClassifier": "workflows.estimators",
    "DSNClassifier": "workflows.estimators",
    "DsnError": "core.errors",
    "Evaluation": "workflows.results",
    "Labelling": "workflows.labelling.functions",
    "RunResult": "workflows.results",
    "align": "workflows.labelling.functions",
    "benchmark": "workflows.benchmark",
    "bundled_recipes": "workflows.bundled",
    "check": "workflows.check",
    "classify": "workflows.labelling.functions",
    "evaluate": "workflows.evaluate",
    "export": "workflows.export",
    "extract_features": "workflows.features",
    "load": "workflows.classifier",
    "run": "workflows.run",
    "save_features": "workflows.feature_files",
    "train": "workflows.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dsn_speech' has no attribute {name!r}")
    return getattr(import_module(f"dsn_speech.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
