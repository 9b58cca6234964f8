"""Sato's first stage, which finds a sparse B by luckiness NML (Miyaguchi and Yamanishi, 2018).

Each column is regressed on the row before by a lasso with one penalty per coefficient, to minimise

    RSS / (2 v) + n ln(2 pi v) / 2 + sum(lambda |beta| + ln(1 + h / lambda^2) / 2)

with noise variance v and h = sum(lag^2) / v. The last term bounds the logarithm of the luckiness
normaliser. The thesis leaves the form of the penalty open.
"""

import numpy as np

from henka_kernels.runtime.records import Floats

# Each round updates v and lambda, and then runs SWEEPS sweeps of coordinate descent. The rounds end
# when no coefficient moves by as much as SETTLED.
MOST_ROUNDS, SWEEPS, SETTLED = 200, 3, 1e-5
LEAST_VARIANCE = 1e-10  # the floor on a column's noise variance, as a share of its variance


def sparse_graph(x: Floats) -> Floats:
    """Estimate B (d, d) from centred rows x (n + 1, d).

    B[i, j] is column j's effect on the next value of column i.
    """
    lags, rows = x[:-1], x[1:]
    gram, cross = lags.T @ lags, rows.T @ lags
    graph = np.asarray(np.linalg.lstsq(lags, rows)[0].T, np.float64)  # start from lambda = 0
    for _ in range(MOST_ROUNDS):
        left = ((rows - lags @ graph.T) ** 2).mean(axis=0)
        variance, previous = (
            np.maximum(left, LEAST_VARIANCE * rows.var(axis=0))[:, None],
            graph.copy(),
        )
        thresholds = variance * best_penalty(graph, gram.diagonal() / variance)
        for j in list(range(len(gram))) * SWEEPS:
            pull = cross[:, j] - graph @ gram[j] + graph[:, j] * gram[j, j]
            graph[:, j] = np.sign(pull) * (np.abs(pull) - thresholds[:, j]).clip(0) / gram[j, j]
        if np.abs(graph - previous).max() < SETTLED:
            break
    return np.asarray(graph + 0.0)


def best_penalty(beta: Floats, h: Floats) -> Floats:
    """Return the lambda that minimises the objective for each coefficient.

    It is the real root of |beta| lambda (h + lambda^2) = h, and is infinite where beta is 0.
    """
    with np.errstate(divide="ignore"):
        angle = np.arcsinh(1.5 * np.sqrt(3 / h) / np.abs(beta))
    return np.asarray(2 * np.sqrt(h / 3) * np.sinh(angle / 3))


def log_normaliser_bound(penalty: Floats, h: Floats) -> Floats:
    """Return the objective's last term, ln(1 + h / lambda^2) / 2, for each coefficient."""
    return np.asarray(np.log1p(h / penalty**2) / 2)
