"""Sato's first stage: a sparse B by luckiness NML (Miyaguchi and Yamanishi, 2018).

Each column is regressed on the row before by a lasso with one penalty per coefficient, to minimise

    RSS / (2 v) + n ln(2 pi v) / 2 + sum(lambda |beta| + ln(1 + h / lambda^2) / 2)

with h = sum(lag^2) / v. The last term bounds the logarithm of the luckiness normaliser. The thesis
leaves the form of the penalty open.
"""

import numpy as np

from henka_kernels.runtime.records import Floats

MOST_ROUNDS, SWEEPS, SETTLED = 200, 3, 1e-5
LEAST_VARIANCE = 1e-10  # of a column's own


def sparse_graph(x: Floats) -> Floats:
    """B (d, d) for centred rows x (n + 1, d). B[i, j] is column j's effect on the next i."""
    lags, rows = x[:-1], x[1:]
    gram, cross = lags.T @ lags, rows.T @ lags
    graph = np.asarray(np.linalg.lstsq(lags, rows)[0].T, np.float64)  # lambda = 0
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
    """The real root of |beta| lambda (h + lambda^2) = h, which is infinite where beta is 0."""
    with np.errstate(divide="ignore"):
        angle = np.arcsinh(1.5 * np.sqrt(3 / h) / np.abs(beta))
    return np.asarray(2 * np.sqrt(h / 3) * np.sinh(angle / 3))


def log_normaliser_bound(penalty: Floats, h: Floats) -> Floats:
    return np.asarray(np.log1p(h / penalty**2) / 2)
