"""Logistic regression on a few features, for turning scores into probabilities."""

import numpy as np


def sigmoid(values: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(values / 2)) / 2


def logit(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(np.asarray(probabilities, float), 1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped))


def fit_logistic(features: np.ndarray, right: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Weights under a unit Gaussian prior about `prior`, which keeps a tiny dev set sane."""
    from scipy.optimize import minimize

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = features @ weights
        away = weights - prior
        value = np.logaddexp(0, scores).sum() - scores @ right + away @ away / 2
        return value, features.T @ (sigmoid(scores) - right) + away

    return minimize(loss, prior, jac=True, method="BFGS").x
