"""The bytes of a model's ONNX file. docs/export.md specifies it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import onnx_ir as ir

from dsn_speech import __version__
from dsn_speech.core.errors import DsnError
from dsn_speech.model.model import Model
from dsn_speech.model.onnx.graph import traced

# Protocol buffers hold under 2 GiB, and the nodes need some of it.
_MOST_WEIGHT_BYTES = 2_100_000_000


def onnx_file(model: Model[Any], labels: Sequence[str], thresholds: Mapping[str, float]) -> bytes:
    """`labels` are the names to give the model's own."""
    exported = traced(model.exportable())
    weights = (value.const_value for value in exported.graph.initializers.values())
    if sum(weight.nbytes for weight in weights if weight is not None) > _MOST_WEIGHT_BYTES:
        raise DsnError(
            "the model is over the 2 GB that an ONNX file holds. Train one on a smaller encoder, "
            "or with lower features.encoder_layers."
        )
    exported.producer_name = "dsn-speech"
    exported.producer_version = __version__
    exported.metadata_props.update(
        task=model.task,
        labels=json.dumps(list(labels), ensure_ascii=False),
        rate=str(model.front_end.settings.sample_rate),
        hop=str(model.front_end.hop),
        thresholds=json.dumps(dict(thresholds), ensure_ascii=False),
    )
    return ir.to_proto(exported).SerializeToString()
