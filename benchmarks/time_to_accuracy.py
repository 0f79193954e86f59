"""Training time to a dev phone error rate on librispeech-phones: the DSN against the DBN and MLP.

Each family runs several sizes and schedules to their end, and its fastest to reach a target counts.
"""

from measuring import data_root
from trials import dev_trials

TARGETS = {"dbn": 30.6, "mlp": 29.5}
TRIALS = {
    "tuned": [""],
    "mlp": [""],
    "dbn": [""],
}


def main() -> None:
    corpus = data_root(__doc__).data / "librispeech-phones"
    trials = [(name, variant) for name, variants in TRIALS.items() for variant in variants]
    results = dev_trials(
        "librispeech", corpus, (f"preset={name} {variant}" for name, variant in trials)
    )
    rows = []
    for (name, variant), result in zip(trials, results, strict=True):
        rows.append((name, result["seconds"], result["phone_error_rate"]))
        print(
            f"{name} {variant}: {rows[-1][2]:.2f}% in {rows[-1][1]:.0f} s, {result['precision']}",
            flush=True,
        )
    for peer, target in TARGETS.items():
        ours, theirs = (
            min((s for n, s, error in rows if n == name and error <= target), default=None)
            for name in ("tuned", peer)
        )
        if ours and theirs:
            print(
                f"to {target}%: DSN {ours:.0f} s, "
                f"{peer} {theirs:.0f} s = {theirs / ours:.1f}x sooner"
            )
        else:
            print(f"to {target}%: no trial of {peer if ours else 'the DSN'} got there")


if __name__ == "__main__":
    main()
