"""A device that is not the CPU, for machines that have no GPU.

Its tensors hold real values. As on a GPU, mixing them with the CPU's or handing them to numpy
is an error. Registering a device cannot be undone, so this runs the command in a process of
its own: python simulated_gpu.py run demo ...
"""

import sys
from collections import Counter

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("sim")
DEVICE, CPU = torch.device("sim", 0), torch.device("cpu")
torch.sim.mem_get_info = lambda device: (1 << 30, 1 << 30)
aten = torch.ops.aten
OPERATIONS = Counter()
# CUDA takes indices from the CPU, for a tensor that is on the GPU.
INDEXING = (aten.index.Tensor, aten.index_put_.default, aten._index_put_impl_.default)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        tensor.values_on_cpu = values
        return tensor

    def tolist(self):
        return self.values_on_cpu.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, *args, **kwargs or {})


def run(operation, *args, **kwargs):
    OPERATIONS[operation.overloadpacket.__name__] += 1
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    if operation in INDEXING and isinstance(args[0], OnDevice):
        tensors = [args[0], *args[2:3]]
    on_cpu = [t for t in tensors if not isinstance(t, OnDevice) and t.dim()]
    if on_cpu and operation not in (aten.copy_.default, aten._to_copy.default):
        raise RuntimeError(f"{operation} found tensors on two devices")

    def unwrapped(value):
        if isinstance(value, torch.device):
            return CPU
        return value.values_on_cpu if isinstance(value, OnDevice) else value

    result = operation(*tree_map(unwrapped, args), **tree_map(unwrapped, kwargs))
    if kwargs.get("device") == CPU or result is None:
        return result
    wrapped = tree_map(lambda t: OnDevice(t) if isinstance(t, torch.Tensor) else t, result)
    return return_and_correct_aliasing(operation, args, kwargs, wrapped)


library = torch.library.Library("aten", "IMPL")
FACTORIES = (
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten.arange.default,
    aten.arange.start,
    aten.arange.start_step,
)
for factory in FACTORIES:
    library.impl(factory, lambda *a, _f=factory, **k: run(_f, *a, **k), "PrivateUse1")
library.impl(
    aten._copy_from.default,
    lambda source, target, *_: run(aten.copy_.default, target, source),
    "PrivateUse1",
)

if __name__ == "__main__":
    from dsn_speech.cli import main
    from dsn_speech.core import runtime

    runtime._usable_gpu = lambda: (DEVICE, "")
    try:
        main()
    finally:
        print(f"products on the device: {OPERATIONS['addmm']}", file=sys.stderr)
