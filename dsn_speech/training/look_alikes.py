"""Places in the user's other sound that a first fit of the detectors takes for keywords."""

import torch
from torch import Tensor

from dsn_speech.core.runtime import Runtime
from dsn_speech.networks.block import Block
from dsn_speech.training.other_sound import OtherSound, Stretch, highest_within, sliding_outputs

# With this score, a place in a background may well be the keyword itself.
_KEYWORD_SCORE = 0.6
# A near miss outscores all but so many rows of the shipped sound.
_HIGHER_THAN_NEAR_MISSES = 5
_MOST_NEAR_MISSES = 2048
# Each has this weight in the sums, until all of them together have the second.
_NEAR_MISS_WEIGHT = 0.002
_ALL_NEAR_MISSES_WEIGHT = 0.1


def without_keywords(background: Stretch, block: Block, is_keyword: Tensor) -> Stretch | None:
    """Less a window to either side of each such place, or None if that leaves nothing."""
    reach = len(block.views[0].offsets)
    scores = sliding_outputs(block, background.rows.to(is_keyword.device))[:, is_keyword]
    is_kept = highest_within(scores.amax(dim=1).cpu(), reach) < _KEYWORD_SCORE
    if not is_kept.any():
        return None
    weight = background.weight * float(is_kept.float().mean())
    return Stretch(background.rows[is_kept], background.is_speech[is_kept], weight)


def near_misses(
    rows: Tensor, sound: OtherSound, block: Block, is_keyword: Tensor, runtime: Runtime
) -> Tensor:
    """Weighted rows of H, from the `rows` of clips that are known to have no keyword.

    Among all the other windows, these few would count for nothing.
    """
    (view,) = block.views
    device = runtime.device
    rows = rows.to(device)
    ends = torch.zeros(0, dtype=torch.long, device=device)
    if len(rows):
        usual = sliding_outputs(block, sound.shipped.rows.to(device))
        levels = usual.topk(_HIGHER_THAN_NEAR_MISSES, dim=0).values[-1]
        excess = (sliding_outputs(block, rows) - levels)[:, is_keyword].amax(dim=1)
        worst = excess.topk(min(len(rows), _MOST_NEAR_MISSES))
        ends = worst.indices[worst.values > 0]
    places = ends[:, None] + torch.tensor(view.offsets, device=device) // block.stride
    weight = min(_NEAR_MISS_WEIGHT, _ALL_NEAR_MISSES_WEIGHT / max(runtime.count(len(ends)), 1))
    return rows[places.clamp(0, len(rows) - 1)].flatten(1) * weight**0.5
