"""The TDNN as a user would write it in torch: modules, autograd and AdamW.

It has 50 frames a second, and five layers of 384 units around a summary of 96.
"""

import time

import torch
from torch import Tensor, nn
from torch.nn import functional

from dsn_speech.core.records import UNLABELLED
from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.block import FEATURES, Block, View
from dsn_speech.networks.dsn import Stack
from dsn_speech.networks.layer import Layer
from dsn_speech.networks.summary import Summariser, SummaryLayer
from dsn_speech.training.growth import TrainingData

STRIDE = 2
WIDTH = 384
SUMMARY = 96
OFFSETS = [(), *(tuple(range(-2 * gap, 2 * gap + 1, gap)) for gap in (1, 2, 3, 1))]
READOUT_OFFSETS = (-2, 0, 2)
CHUNKS = 16
CHUNK_FRAMES = 160
NOISE = 0.25
RATE = 0.005
WARM_UP = 0.08


def in_context(z: Tensor, offsets: tuple[int, ...]) -> list[Tensor]:
    reach = max(offsets)
    padded = functional.pad(z, (0, 0, reach, reach))
    return [padded[:, reach + offset : reach + offset + z.shape[1]] for offset in offsets]


class Tdnn(nn.Module):
    def __init__(self, values: int, outputs: int):
        super().__init__()
        self.hidden = nn.ModuleList(
            nn.Linear(STRIDE * values + len(offsets) * SUMMARY, WIDTH) for offsets in OFFSETS
        )
        self.narrow = nn.ModuleList(nn.Linear(WIDTH, SUMMARY) for _ in OFFSETS)
        self.readout = nn.Linear(len(READOUT_OFFSETS) * SUMMARY, STRIDE * outputs)

    def forward(self, x: Tensor) -> Tensor:
        """From (chunks, rows, STRIDE x values)."""
        z = functional.layer_norm(self.narrow[0](self.hidden[0](x).relu()), (SUMMARY,))
        for offsets, hidden, narrow in list(zip(OFFSETS, self.hidden, self.narrow, strict=True))[
            1:
        ]:
            h = hidden(torch.cat([x, *in_context(z, offsets)], dim=-1)).relu()
            z = functional.layer_norm(z + narrow(h), (SUMMARY,))
        return self.readout(torch.cat(in_context(z, READOUT_OFFSETS), dim=-1))

    def as_stack(self, view: View, states: int) -> Stack:
        """The same function, so that it can be decoded and scored as ours are."""

        def layer(linear: nn.Module) -> Layer:
            weight, bias = (tensor.detach().cpu() for tensor in linear.parameters())
            return Layer(weight.T, bias)

        layers = map(SummaryLayer, OFFSETS, map(layer, self.hidden), map(layer, self.narrow))
        summariser = Summariser(tuple(layers), READOUT_OFFSETS)
        readout = (layer(self.readout),)
        return Stack(
            (Block((view,), "relu", readout, None, states, "summary", STRIDE, summariser),)
        )


def train_plain_tdnn(data: TrainingData, epochs: float, runtime: Runtime) -> tuple[Stack, float]:
    """The network, and its seconds of training."""
    torch.manual_seed(0)
    rows, targets = data.train.features.rows, data.train.targets.long()
    outputs = data.n_labels * data.states
    view = View(FEATURES, tuple(range(STRIDE)), rows.mean(dim=0), 1 / rows.std(dim=0))
    network = Tdnn(rows.shape[1], outputs).to(runtime.device)
    optimiser = torch.optim.AdamW(
        network.parameters(), RATE, betas=(0.9, 0.98), weight_decay=0.1, fused=True
    )
    steps = round(epochs * len(rows) / data.train.copies / (CHUNKS * CHUNK_FRAMES))
    narrow_type = runtime.dtype == torch.bfloat16
    started = time.perf_counter()
    for step in range(steps):
        index = torch.randint(len(rows) - CHUNK_FRAMES, (CHUNKS, 1)) + torch.arange(CHUNK_FRAMES)
        x = ((rows[index] - view.mean) * view.scale).to(runtime.device)
        x = (x + NOISE * torch.randn_like(x)).view(CHUNKS, CHUNK_FRAMES // STRIDE, -1)
        with torch.autocast(runtime.device.type, torch.bfloat16, enabled=narrow_type):
            logits = network(x).view(-1, outputs)
        wanted = targets[index].flatten().to(runtime.device)
        optimiser.zero_grad()
        functional.cross_entropy(logits.float(), wanted, ignore_index=UNLABELLED).backward()
        done = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = RATE * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
        optimiser.step()
    stack = network.as_stack(view, data.states)
    return stack, time.perf_counter() - started
