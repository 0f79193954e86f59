"""Training time to a dev phone error rate on librispeech-phones: the DSN against the DBN and MLP.

No model gets perturbed copies, which only pay at lower error rates.
Each family runs several sizes and schedules to their end, and its fastest to reach a target counts.
"""

from measuring import data_root
from trials import dev_trials

TARGETS = {"dbn": 30.6, "mlp": 29.5}
_QUICK = "average=1 input_noise=0.25"
TRIALS = {
    "tuned": [
        f"{_QUICK} width=[256,384] blocks=3 epochs=[0.5,0.6,0.8]",
        f"{_QUICK} width=384 blocks=4 epochs=0.5",
        f"{_QUICK} width=[256,384] blocks=4 epochs=[0.5,0.6,0.6,0.8]",
        f"{_QUICK} width=[256,448] blocks=4 epochs=[0.5,0.6,0.7,0.9]",
    ],
    "mlp": [
        "width=256 epochs=4",
        "width=384 epochs=2.5",
        "width=512 epochs=2",
        "width=512 epochs=2.6",
    ],
    "dbn": ["width=384 epochs=6", "width=512 epochs=4", "width=512 epochs=6"],
}


def main() -> None:
    corpus = data_root(__doc__).data / "librispeech-phones"
    trials = [(name, variant) for name, variants in TRIALS.items() for variant in variants]
    results = dev_trials(
        "librispeech",
        corpus,
        (f"preset={name} {variant}" for name, variant in trials),
        {"augment.copies": 0},
    )
    rows = []
    for (name, variant), result in zip(trials, results, strict=True):
        rows.append((name, result.seconds, result.dev.metrics["phone_error_rate"]))
        print(
            f"{name} {variant}: {rows[-1][2]:.2f}% in {rows[-1][1]:.1f} s, {result.precision}",
            flush=True,
        )
    for peer, target in TARGETS.items():
        ours, theirs = (
            min((s for n, s, error in rows if n == name and error <= target), default=None)
            for name in ("tuned", peer)
        )
        if ours and theirs:
            print(
                f"to {target}%: DSN {ours:.1f} s, "
                f"{peer} {theirs:.1f} s = {theirs / ours:.1f}x sooner"
            )
        else:
            print(f"to {target}%: no trial of {peer if ours else 'the DSN'} got there")


if __name__ == "__main__":
    main()
