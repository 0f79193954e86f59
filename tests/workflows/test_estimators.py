import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from dsn_speech import DBNClassifier, DSNClassifier, DsnError

FAST = {"width": 16, "epochs": 6, "learning_rate": 0.05, "options": {"precision": "float32"}}


@parametrize_with_checks([DSNClassifier(blocks=2, **FAST), DBNClassifier(layers=2, **FAST)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_pipeline_and_grid_search():
    pipeline = make_pipeline(MinMaxScaler(), DSNClassifier(preset="paper", blocks=1, iterations=2))
    search = GridSearchCV(pipeline, {"dsnclassifier__width": np.array([2, 128])}, cv=2).fit(
        *load_digits(return_X_y=True)
    )
    assert search.best_params_ == {"dsnclassifier__width": 128}
    assert search.best_score_ > 0.88


@pytest.mark.parametrize("kind", [DSNClassifier, DBNClassifier])
def test_the_defaults_learn_digits(kind):
    rows, digits = load_digits(return_X_y=True)
    assert kind(width=128).fit(rows[::2], digits[::2]).score(rows[1::2], digits[1::2]) > 0.92


def test_neighbouring_rows_are_used_only_with_lengths():
    rows = np.random.default_rng(0).normal(size=(1500, 1))
    future = np.roll(rows[:, 0], -2) > 0
    assert DSNClassifier(blocks=1, **FAST).fit(rows, future).score(rows, future) < 0.6
    in_context = DSNClassifier(blocks=1, **FAST).fit(rows, future, lengths=[500] * 3)
    assert in_context.score(rows, future, lengths=[500] * 3) > 0.9
    with pytest.raises(DsnError, match="needs them"):
        in_context.predict(rows)
