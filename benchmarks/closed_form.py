"""The closed-form fit of one block on MNIST, against hpelm and scikit-learn's Ridge.

All three get the same hidden layer and penalty, in single precision, with no rounding.
Needs the benchmarks extra.
"""

import numpy as np
import torch
from hpelm import ELM
from measuring import best_seconds, data_root
from scipy.special import expit
from sklearn.linear_model import Ridge

from dsn_speech.core.presets import preset
from dsn_speech.core.progress import QUIET
from dsn_speech.core.runtime import CPU
from dsn_speech.corpora.readers.mnist import read_mnist
from dsn_speech.networks.block import FEATURES, View
from dsn_speech.networks.layer import Layer
from dsn_speech.training.frames import Frames
from dsn_speech.training.job import Job
from dsn_speech.training.ridge import solve_upper

UNITS = 2048
RIDGE = 1.0


def main() -> None:
    sets = read_mnist(data_root(__doc__).data / "mnist")
    rows, digits = sets["train"]
    test_rows, test_digits = sets["test"]
    rng = np.random.default_rng(0)
    weight = rng.standard_normal((784, UNITS), np.float32) / 5
    bias = rng.standard_normal(UNITS, np.float32)
    one_hot = np.eye(10, dtype=np.float32)[digits]
    test_hidden = expit(test_rows @ weight + bias)
    predict = {}

    def ours() -> None:
        frames = Frames.of(torch.from_numpy(rows), targets=torch.tensor(digits).long())
        views = (View(FEATURES, (0,), torch.zeros(784), torch.ones(784)),)
        job = Job(
            frames, views, 10, preset("paper", ridge=RIDGE, round_units=False), 0, 0, CPU, QUIET
        )
        upper, _ = solve_upper(job, Layer(torch.from_numpy(weight), torch.from_numpy(bias)))
        predict["dsn-speech"] = lambda: upper(torch.from_numpy(test_hidden)).numpy()

    def hpelm() -> None:
        elm = ELM(784, 10, precision="single", norm=RIDGE)
        elm.add_neurons(UNITS, "sigm", -weight, -bias)  # Its sigmoid is 1 / (1 + exp(+x)).
        elm.train(rows, one_hot)
        predict["hpelm"] = lambda: elm.predict(test_rows)

    def scikit_learn() -> None:
        ridge = Ridge(RIDGE, solver="cholesky", copy_X=False).fit(
            expit(rows @ weight + bias), one_hot
        )
        predict["scikit-learn"] = lambda: ridge.predict(test_hidden)

    times = best_seconds([ours, hpelm, scikit_learn], 2)
    for (name, outputs), seconds in zip(predict.items(), times, strict=True):
        error = np.mean(outputs().argmax(axis=1) != test_digits)
        print(f"{name}: {seconds:.2f} s ({seconds / times[0]:.2f}x ours), test error {error:.2%}")


if __name__ == "__main__":
    main()
