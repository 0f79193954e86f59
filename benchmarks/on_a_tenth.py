"""On a fixed tenth of librispeech-phones: from `paper` to `tuned`, and the DSN family. Dev errors."""

from itertools import accumulate

from measuring import data_root
from trials import dev_trials

# Each row adds its change to all those above it.
ABLATION = {
    "paper": "preset=paper width=256 blocks=3 iterations=12 early_stop=false",
    "W by minibatch": "fit=minibatch epochs=3 learning_rate=0.01",
    "softmax readout": "readout=softmax",
    "pass up label posteriors": "passes=posteriors",
    "in context": "lower_context=[-16,-10,-6,-4,-2,0,2,4,6,10,16] lower_stride=2",
    "ReLU": "hidden=relu learning_rate=0.004 start_scale=0.5",
    "noise and weight decay": "input_noise=0.3 lower_noise=0.15 weight_decay=0.1",
    "3 input frames, not 11 (tuned)": "context=[-2,0,2]",
}
FAMILY = {
    "ridge regression's peer: W left random": f"{ABLATION['paper']} iterations=0",
}


def main() -> None:
    args = data_root(__doc__, parts="ablation,family")
    variants = {}
    if "ablation" in args.parts:
        variants |= dict(zip(ABLATION, accumulate(ABLATION.values(), "{} {}".format), strict=True))
    if "family" in args.parts:
        variants |= FAMILY
    results = dev_trials(
        "librispeech-paper",
        args.data / "librispeech-phones",
        variants.values(),
        "corpus.train_share=0.1",
    )
    print(
        "| Model | Parameters | Frame state error by block | Frame phone error | Phone error rate |"
    )
    for name, r in zip(variants, results, strict=True):
        print(
            f"| {name} | {r['parameters']:,} | {r['by_block']} | {r['frame_phone_error']:.1f} | {r['phone_error_rate']:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
