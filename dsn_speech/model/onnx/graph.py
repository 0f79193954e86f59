"""Tracing a function of samples into an ONNX graph that a runtime opens quickly."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnxscript.optimizer import fold_constants
from torch import Tensor

from dsn_speech.model.onnx.loops import close_loops

INPUT = "samples"
OUTPUT = "posteriors"
_OPSET = 18
_EXAMPLE_SAMPLES = 1 << 20
_FEWEST_TO_HALVE = 1 << 12


class _Traced(torch.nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]):
        super().__init__()
        self._function = function

    def forward(self, samples: Tensor) -> Tensor:
        return self._function(samples)


def traced(function: Callable[[Tensor], Tensor]) -> ir.Model:
    """`function` takes (samples,) of any length, and returns (frames, labels)."""
    with _quietly(), torch.no_grad():
        program = torch.onnx.export(
            _Traced(function).eval(),
            (torch.zeros(_EXAMPLE_SAMPLES),),
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
            opset_version=_OPSET,
            # Its rewriting drops the sum in x + 1e-20, which keeps the log of silence finite.
            optimize=False,
            verbose=False,
        )
        assert program
        model = program.model
        _simplify(model)
    _halve_weights(model.graph)
    close_loops(model)
    (samples,), (posteriors,) = model.graph.inputs, model.graph.outputs
    assert posteriors.shape
    samples.shape = ir.Shape(["length"])
    posteriors.shape = ir.Shape(["frames", posteriors.shape[1]])
    return model


def _simplify(model: ir.Model) -> None:
    """Whatever is done here need not be done each time that the file is opened."""
    passes.InlinePass()(model)
    fold_constants(model)
    for step in (
        passes.RemoveUnusedNodesPass(),
        passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        passes.DeduplicateInitializersPass(),
        passes.IdentityEliminationPass(),
        passes.RemoveUnusedOpsetsPass(),
        # Each node has a stack trace, with the paths of this machine.
        passes.ClearMetadataAndDocStringPass(),
    ):
        step(model)


def _halve_weights(graph: ir.Graph) -> None:
    """Store in float16 those that it holds exactly, as it does an encoder's."""
    for wide in list(graph.initializers.values()):
        assert wide.const_value is not None
        values = wide.const_value.numpy()
        if values.dtype != np.float32 or values.size < _FEWEST_TO_HALVE:
            continue
        with np.errstate(over="ignore"):
            halves = values.astype(np.float16)
        if np.array_equal(halves, values):
            narrow = ir.val(f"{wide.name}_half", ir.DataType.FLOAT16, halves.shape)
            narrow.const_value = ir.tensor(halves)
            cast = ir.node("Cast", [narrow], {"to": ir.DataType.FLOAT})
            graph.register_initializer(narrow)
            graph.insert_before(graph[0], cast)
            wide.replace_all_uses_with(cast.outputs[0])
            del graph.initializers[str(wide.name)]


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own deprecations, and of libraries that it did not find."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
