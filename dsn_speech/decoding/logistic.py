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


def fit_softmax(
    features: np.ndarray, labels: np.ndarray, prior: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """(features, classes) weights, under a Gaussian prior about `prior` with that `spread`."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    targets = np.eye(prior.shape[1])[labels]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        away = flat.reshape(prior.shape)
        logs = log_softmax(features @ (prior + spread * away), axis=1)
        gradient = spread * (features.T @ (np.exp(logs) - targets)) + away
        return flat @ flat / 2 - (logs * targets).sum(), gradient.ravel()

    best = minimize(loss, np.zeros(prior.size), jac=True, method="L-BFGS-B").x
    return prior + spread * best.reshape(prior.shape)
