"""Where and how the arithmetic runs: device, precision and the other processes."""

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed

from dsn_speech.core.errors import DsnError

_CPU_CHUNK_VALUES = 1 << 21


@dataclass(frozen=True)
class Runtime:
    """`dtype` is that of minibatch products. Weights, sums and solves stay in wider types."""

    device: torch.device
    dtype: torch.dtype = torch.float32
    rank: int = 0
    ranks: int = 1

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def chunk_rows(self, width: int) -> int:
        """How many rows of `width` values to work on at a time."""
        values = _CPU_CHUNK_VALUES
        if self.device.type == "cuda":
            # A pass holds about six such arrays of four bytes a value; leave most memory free.
            values = min(1 << 27, free_device_memory(self.device) // 96)
        return max(256, min(1 << 16, values // width) // 64 * 64)

    def total(self, tensor: Tensor) -> Tensor:
        """Sum `tensor` over all ranks, in place."""
        if self.ranks > 1:
            with _peers():
                distributed.all_reduce(tensor)
        return tensor

    def count(self, number: int) -> int:
        """Sum a whole number over all ranks."""
        if self.ranks == 1:
            return number
        return int(self.total(torch.tensor(int(number), device=self.device)))

    def gathered(self, tensor: Tensor) -> Tensor:
        """On the first rank, every rank's `tensor`, stacked. On the others, none of them."""
        if self.ranks == 1:
            return tensor[None]
        stacked = tensor.new_empty(self.ranks if self.rank == 0 else 0, *tensor.shape)
        with _peers():
            distributed.gather(tensor, list(stacked) or None, dst=0)
        return stacked

    def agree(self, tensor: Tensor) -> Tensor:
        """Give every rank the first rank's `tensor`, in place."""
        if self.ranks > 1:
            with _peers():
                distributed.broadcast(tensor, src=0)
        return tensor

    def from_first(self, value: Any) -> Any:
        """The first rank's `value`, which travels as JSON so that no rank unpickles."""
        if self.ranks == 1:
            return value
        return json.loads(self.bytes_from_first(json.dumps(value).encode()))

    def bytes_from_first(self, data: bytes) -> bytes:
        size = self.count(len(data) if self.rank == 0 else 0)
        buffer = bytearray(data if self.rank == 0 else size)
        message = torch.frombuffer(buffer, dtype=torch.uint8).to(self.device)
        return self.agree(message).cpu().numpy().tobytes()


CPU = Runtime(torch.device("cpu"))


def free_device_memory(device: torch.device) -> int:
    """In bytes, on a GPU."""
    return torch.get_device_module(device).mem_get_info(device)[0]


@contextmanager
def _peers() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise DsnError(
            "lost contact with another training process. Run the same command again to "
            f"resume. ({str(error).splitlines()[0]})"
        ) from error


def choose_runtime(device: str = "auto", precision: str = "auto") -> Runtime:
    device = str(device)  # A torch.device will do.
    if device not in ("auto", "cpu", "cuda"):
        raise DsnError(f"unknown device {device!r}. Choose from: auto, cpu, cuda.")
    place = torch.device("cpu")
    if device != "cpu":
        gpu, fault = _usable_gpu()
        if gpu is None and device == "cuda":
            raise DsnError(
                f"`device='cuda'` was asked for, but torch {torch.__version__} {fault}. "
                "Use `device='cpu'`, or install a CUDA build of torch that suits the machine's GPU."
            )
        place = gpu or place
    if precision == "auto":
        precision = "bfloat16" if has_bfloat16(place.type == "cuda") else "float32"
    return Runtime(place, getattr(torch, precision))


def _usable_gpu() -> tuple[torch.device | None, str]:
    """This process's GPU, or else why there is none."""
    if not torch.cuda.is_available():
        return None, "sees no GPU"
    rank = os.environ.get("LOCAL_RANK", "0")
    count = torch.cuda.device_count()
    if not rank.isdecimal() or int(rank) >= count:
        raise DsnError(
            f"LOCAL_RANK is {rank!r}, but this machine's GPUs are numbered 0 to {count - 1}. "
            f"Give torchrun --nproc-per-node {count} or fewer, or use `device='cpu'`."
        )
    gpu = torch.device("cuda", int(rank))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _try_kernels(gpu)
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        return None, f"cannot run on its GPU ({cause})"
    return gpu, ""


def _try_kernels(gpu: torch.device) -> None:
    """torch lists a GPU even if it was built without kernels for it. Only running one tells."""
    square = torch.ones(2, 2, device=gpu)
    (square @ square).sum().item()


def has_bfloat16(on_gpu: bool) -> bool:
    """Emulated bfloat16 is far slower than float32, so only hardware support counts."""
    if on_gpu:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    processor = torch.cpu.get_capabilities()
    return bool(processor.get("avx512_bf16") or processor.get("amx_tile"))


@contextmanager
def join_ranks(runtime: Runtime) -> Iterator[Runtime]:
    """Join the processes that torchrun started, if it started this one."""
    ranks = int(os.environ.get("WORLD_SIZE", 1))
    if ranks == 1:
        yield runtime
        return
    on_gpu = runtime.device.type == "cuda"
    if on_gpu:
        torch.cuda.set_device(runtime.device)
    with _peers():
        distributed.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield Runtime(runtime.device, runtime.dtype, distributed.get_rank(), ranks)
    finally:
        distributed.destroy_process_group()
