import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from dsn_speech import DBNClassifier, DSNClassifier, DsnError
from dsn_speech.training.growth import grow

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


def sequences(count=12):
    """Each frame's label is the sign of the frame two later."""
    rng = np.random.default_rng(0)
    X = [rng.normal(size=(length, 1)) for length in rng.integers(100, 200, count)]
    return X, [np.roll(rows[:, 0], -2) > 0 for rows in X]


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_a_grid_search_keeps_each_sequence_whole(cv, monkeypatch):
    X, y = sequences()
    fitted = []

    def noting_lengths(data, *arguments, **options):
        fitted.append(data.train.lengths)
        return grow(data, *arguments, **options)

    monkeypatch.setattr("dsn_speech.workflows.estimators.grow", noting_lengths)
    only_features = {"taps": 0, "readout_context": [0]}
    grid = {"options": [only_features | {"context": frames} for frames in ([-2, 0], [0, 2])]}
    search = GridSearchCV(DSNClassifier(blocks=1, **FAST), grid, cv=cv, error_score="raise")
    search.fit(X, y, **({} if cv == 3 else {"groups": np.arange(12) // 2}))
    past, future = search.cv_results_["mean_test_score"]
    assert past < 0.6 < 0.9 < future
    assert [len(lengths) for lengths in fitted] == [8] * 6 + [12]
    assert {length for lengths in fitted for length in lengths} == set(map(len, X))
    assert [len(own) for own in search.predict(X)] == list(map(len, X))


def test_a_list_of_sequences_is_a_matrix_with_its_lengths():
    X, y = sequences()
    lengths = list(map(len, X))
    from_list = DSNClassifier(blocks=2, **FAST).fit(X, y)
    from_matrix = DSNClassifier(blocks=2, **FAST).fit(np.vstack(X), np.hstack(y), lengths=lengths)
    np.testing.assert_array_equal(
        np.vstack(from_list.predict_proba(X)), from_matrix.predict_proba(np.vstack(X), lengths)
    )
    assert from_list.score(X, y) == from_matrix.score(np.vstack(X), np.hstack(y), lengths=lengths)


@pytest.mark.parametrize("kind", [DSNClassifier, DBNClassifier])
def test_sequences_may_have_one_label_each(kind):
    rng = np.random.default_rng(0)
    y = np.array(["up", "down"] * 15)
    slopes = np.where(y == "up", 0.1, -0.1)
    X = [
        (slope * np.arange(n) + rng.normal())[:, None]
        for slope, n in zip(slopes, range(20, 50), strict=True)
    ]
    search = GridSearchCV(kind(**FAST), {"epochs": [30]}, cv=2, scoring="accuracy").fit(X, y)
    assert search.best_score_ > 0.9
    assert search.predict_proba(X).shape == (30, 2)


def test_labels_that_do_not_fit_their_sequence_are_named():
    X, y = sequences()
    with pytest.raises(DsnError, match="sequence 1 has"):
        DSNClassifier().fit(X, [y[0], y[1][1:], *y[2:]])
    with pytest.raises(DsnError, match="each of 12 sequences"):
        DSNClassifier().fit(X, np.hstack(y))
