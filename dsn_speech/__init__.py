"""Speech classification with Deep Stacking Networks.

Names load on first use, so that importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from dsn_speech.core.errors import DsnError
    from dsn_speech.workflows.classifier import Classifier, load
    from dsn_speech.workflows.estimators import DBNClassifier, DSNClassifier
    from dsn_speech.workflows.features import extract_features

__all__ = ["Classifier", "DBNClassifier", "DSNClassifier", "DsnError", "extract_features", "load"]

_HOMES = {
    "Classifier": "workflows.classifier",
    "load": "workflows.classifier",
    "DsnError": "core.errors",
    "DBNClassifier": "workflows.estimators",
    "DSNClassifier": "workflows.estimators",
    "extract_features": "workflows.features",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dsn_speech' has no attribute {name!r}")
    return getattr(import_module(f"dsn_speech.{_HOMES[name]}"), name)
