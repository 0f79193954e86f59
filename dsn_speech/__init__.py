"""Speech classification with Deep Stacking Networks.

Names load on first use, so that importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from dsn_speech.classifier import Classifier, load
    from dsn_speech.errors import DsnError
    from dsn_speech.estimator import DBNClassifier, DSNClassifier
    from dsn_speech.export import extract_features

__all__ = ["Classifier", "DBNClassifier", "DSNClassifier", "DsnError", "extract_features", "load"]

_HOMES = {
    "Classifier": "classifier",
    "load": "classifier",
    "DsnError": "errors",
    "DBNClassifier": "estimator",
    "DSNClassifier": "estimator",
    "extract_features": "export",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dsn_speech' has no attribute {name!r}")
    return getattr(import_module(f"dsn_speech.{_HOMES[name]}"), name)
