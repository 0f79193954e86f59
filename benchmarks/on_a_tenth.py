"""Dev errors on a fixed tenth of librispeech-phones: `paper` to `tuned`, and the DSN family."""

from itertools import accumulate
from pathlib import Path

import torch
from measuring import data_root
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from trials import dev_trials

from dsn_speech.workflows.experiment import Experiment
from dsn_speech.workflows.recipes import load_recipe

# Each row adds its change to all those above it.
ABLATION = {
    "paper": "preset=paper width=256 blocks=3 iterations=10 early_stop=false",
    "W by minibatch": "fit=minibatch epochs=3 learning_rate=0.01",
    "softmax readout": "readout=softmax",
    "pass up label posteriors": "passes=posteriors",
    "in context": "lower_context=[-16,-10,-6,-4,-2,0,2,4,6,10,16] lower_stride=2",
    "ReLU": "hidden=relu learning_rate=0.004 start_scale=0.5",
    "noise and weight decay": "input_noise=0.3 lower_noise=0.15 weight_decay=0.1",
    "3 input frames, not 11 (tuned)": "context=[-2,0,2]",
}
# The sigmoid DSNs have as many parameters as the rows above them, counting the kernel's fixed W.
FAMILY = {
    "paper, W left random": f"{ABLATION['paper']} iterations=0",
    "tensor": "preset=tensor width=40 blocks=3 iterations=10",
    "sigmoid, as large as the tensor": "preset=paper width=108 blocks=3 iterations=10",
    "kernel": "preset=kernel width=1024 blocks=3",
    "sigmoid, as large as the kernel": "preset=paper width=1024 blocks=3 iterations=2",
}
TENTH = {"corpus.train_share": 0.1, "labels.state_labels": "thirds"}


def ridge_on_x(corpus: Path) -> float:
    """The dev frame state error of ridge regression on the same 11 frames."""
    recipe = load_recipe("librispeech-paper", TENTH)
    data = Experiment.set_up(recipe, corpus).training.data
    sets = []
    for frames in filter(None, (data.train, data.dev)):
        index = torch.cat([*frames.chunks(len(frames))])
        rows = frames.features.gather(
            *frames.features.locate(index), torch.tensor(recipe.model.block.context)
        )
        sets.append((rows.double().numpy(), frames.targets[index].numpy()))
    return 100 - 100 * make_pipeline(StandardScaler(), RidgeClassifier()).fit(*sets[0]).score(
        *sets[1]
    )


def main() -> None:
    args = data_root(__doc__, parts="ablation,family")
    variants: dict[str, str] = {}
    if "ablation" in args.parts:
        variants |= dict(zip(ABLATION, accumulate(ABLATION.values(), "{} {}".format), strict=True))
    if "family" in args.parts:
        variants |= FAMILY
        print(f"ridge regression on X: {ridge_on_x(args.data / 'librispeech-phones'):.1f}")
    results = dev_trials(
        "librispeech-paper", args.data / "librispeech-phones", variants.values(), TENTH
    )
    print(
        "| Model | Parameters | Frame state error by block | Frame phone error | Phone error rate |"
    )
    for name, r in zip(variants, results, strict=True):
        print(
            f"| {name} | {r.parameters:,} | {r.by_block} | {r.dev.frame_phone_error:.1f} | "
            f"{r.dev.phone_error_rate:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
