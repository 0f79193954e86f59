"""`export`: a model as one ONNX file, which runs without torch."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from dsn_speech.core.errors import DsnError
from dsn_speech.core.files import atomic, real_path, require_new
from dsn_speech.workflows.classifier import Classifier, classifier_for
from dsn_speech.workflows.options import Place, as_path, with_keywords_checked

_EXTRA = ("onnx", "onnx_ir", "onnxruntime", "onnxscript")
_TRIAL_SECONDS = 1.5
# Rounding stays far below this, and a wrongly translated step does not.
_MOST_DIFFERENCE = 0.02


@with_keywords_checked
def export(model: Classifier | Place, out: Place, *, overwrite: bool = False) -> Path:
    """Write a model and its front end as one ONNX file, from samples to posteriors.

    Args:
        model: A classifier, a model file, a run folder, or "english" for the ready model.
        out: The file to write, whose name ends in .onnx. It is returned as a path.
        overwrite: Replace a file that is already there.
    """
    path = as_path(out, "out")
    if real_path(path).is_dir():
        raise DsnError("is a folder. Give `out` a file, such as model.onnx.", path)
    if path.suffix.lower() != ".onnx":
        raise DsnError("does not end in .onnx. Give `out` a name that does.", path)
    require_new(path, overwrite=overwrite)
    _require_extra()
    from dsn_speech.model.onnx.file import onnx_file

    classifier = classifier_for(model, "cpu")
    # The file is opened first, so that a place that cannot be written is found before the work.
    with atomic(path, overwrite=overwrite) as file:
        data = onnx_file(classifier.trained, classifier.labels, classifier.thresholds)
        _require_same_answers(data, in_float32(classifier))
        file.write(data)
    return path


def in_float32(classifier: Classifier) -> Classifier:
    """The one whose posteriors its exported file gives."""
    model = classifier.trained
    return Classifier(replace(model, front_end=model.front_end.in_float32()))


def _require_extra() -> None:
    for name in _EXTRA:
        try:
            import_module(name)
        except ImportError:
            raise DsnError(
                f'exporting needs {name}. In the clone of dsn-speech, run pip install ".[export]".'
            ) from None


def _require_same_answers(data: bytes, classifier: Classifier) -> None:
    """On swelling noise. Another release of the exporter might translate some step wrongly."""
    from onnxruntime import InferenceSession

    from dsn_speech.model.onnx.graph import INPUT, OUTPUT

    rate = classifier.trained.front_end.settings.sample_rate
    swell = np.hanning(round(_TRIAL_SECONDS * rate))
    samples = np.random.default_rng(0).normal(0, 0.1 * swell + 0.001).astype(np.float32)
    session = InferenceSession(data, providers=["CPUExecutionProvider"])
    (found,) = session.run([OUTPUT], {INPUT: samples})
    expected = classifier.posteriors(samples, rate)
    if found.shape != expected.shape or not abs(found - expected).max() <= _MOST_DIFFERENCE:
        raise DsnError(
            "the exported model does not answer as the original does, so it was not written. In "
            'the clone of dsn-speech, run pip install -c constraints.txt ".[export]".'
        )
