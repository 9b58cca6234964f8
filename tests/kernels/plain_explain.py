"""A reference version of `describe/explain.py` and `describe/baseline.py`, in plain NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from henka_kernels.describe.baseline import MIN_RELATIVE_VARIANCE, Baseline
from henka_kernels.describe.explain import (
    DYNAMIC_LAGS,
    MIN_PLATEAU_POINTS,
    MIN_RAMP_POINTS,
    MIN_VARIANCE_RATIO,
    ONSET_MARGIN_POINTS,
    Explanation,
)


def explain(x, t, onset, onsets, max_order):
    baseline = fit_baseline(x, t, onset - min(onset // 8, ONSET_MARGIN_POINTS), max_order)
    r = baseline.residuals[onsets.start :]
    n = np.arange(len(r), 0, -1)[: len(onsets)]
    total = _suffix_sums(r * r)[: len(onsets)]
    parameter_nats = np.log(n) / 2
    before = np.concatenate([[0.0], np.cumsum(r * r)])[: len(onsets)] / 2
    before += 1e-06 * np.abs(np.array(onsets) - onset)
    best, explanation = (-np.inf, Explanation(onset, "level", baseline))
    gradual, ramps = _gradual_steps(r, baseline.coefficients, len(onsets), longest=onset)
    for kind, explained, parameters, prior_nats in _hypotheses(x, onsets, baseline, gradual):
        unexplained = np.maximum(total - explained, MIN_RELATIVE_VARIANCE * (n + total))
        cost = before + parameters * parameter_nats + prior_nats
        floored = np.maximum(unexplained, MIN_VARIANCE_RATIO * n)
        if (likelihood := np.logaddexp.reduce(-cost - _residual_nats(floored, n, kind))) > best:
            i = int(np.argmin(cost + _residual_nats(unexplained, n, kind)))
            final_kind = _kind_of(kind, explained[i], floored[i], n[i])
            ramp = ramps[i] if final_kind == "gradual" else 0
            if final_kind in ("trend", "gradual"):
                for skipped in range(1, min(4, len(onsets) - i)):
                    if max(abs(r[i : i + skipped])) <= 3 and abs(r[i + skipped]) > 9:
                        i, ramp = i + skipped, max(ramp - skipped, 0)
                        break
            if final_kind == "gradual":
                final_kind = "trend" if 2 * ramp > n[i] else "level"
            best, explanation = (likelihood, Explanation(onsets[i], final_kind, baseline, ramp))
    return explanation


def _residual_nats(unexplained, n, kind):
    rescaled = (n + n * np.log(unexplained / n) + np.log(n)) / 2
    return rescaled if kind == "variance" else np.minimum(unexplained / 2, rescaled)


def _kind_of(kind, explained, unexplained, n):
    if kind in ("level", "gradual") and n < unexplained < 4 * explained:
        return kind
    return kind if explained > unexplained - n - n * np.log(unexplained / n) else "variance"


def fit_baseline(x, t, onset, max_order):
    max_lag = min(max_order, onset // 10)
    lags = _lagged(x, max_lag)
    n = onset - max_lag
    fits = []
    for fixed in ([np.ones(len(x))], [np.ones(len(x)), (t - t[onset]) / (t[-1] - t[0])]):
        design = np.column_stack([*fixed, lags])
        triangle = np.linalg.qr(np.column_stack([design, x])[max_lag:onset], mode="r")
        unexplained = _suffix_sums(triangle[:, -1] ** 2)
        for width in range(len(fixed), len(unexplained)):
            variance = max(unexplained[width] / (n - width), MIN_RELATIVE_VARIANCE)
            length = n * np.log(variance) + width * (np.log(n) + 2)
            fits.append((length, variance, len(fixed), design[:, :width]))
    _, variance, fixed_count, design = min(fits, key=lambda fit: fit[0])
    beta = np.linalg.lstsq(design[max_lag:onset], x[max_lag:onset])[0]
    return Baseline(beta[fixed_count:], fixed_count == 2, (x - design @ beta) / np.sqrt(variance))


def _hypotheses(x, onsets, baseline, gradual):
    """Yield each hypothesis's kind, explained squares by onset, parameter count and prior cost."""
    r = baseline.residuals[onsets.start :]
    n = len(r) - np.arange(len(onsets))
    yield ("variance", np.zeros(len(onsets)), 0, 0.0)
    step = _residuals_of(np.ones(len(r)), baseline.coefficients)
    yield ("level", _explained_by_shape(r, step)[: len(onsets)], 1, 0.0)
    yield ("trend", _explained_by_shape(r, np.cumsum(step))[: len(onsets)], 1, 0.8 + 24 / n)
    yield ("gradual", gradual, 3, 5.0)
    lags = _lagged(x - x[-1], DYNAMIC_LAGS)[onsets.start :]
    sums = _suffix_sums(lags)[: len(onsets), :, None]
    means = sums / n[:, None, None]
    squares = _suffix_sums(lags[:, :, None] * lags[:, None, :])[: len(onsets)]
    gram = squares - means * sums.transpose(0, 2, 1)
    moment = _suffix_sums(lags * r[:, None])[: len(onsets), :, None]
    moment = moment - means * _suffix_sums(r)[: len(onsets), None, None]
    ridge = 1e-09 * np.trace(squares, axis1=1, axis2=2)[:, None, None] + MIN_RELATIVE_VARIANCE
    parts = np.linalg.solve(np.linalg.cholesky(gram + ridge * np.eye(DYNAMIC_LAGS)), moment) ** 2
    for count, explained in enumerate(np.cumsum(parts[:, :, 0], axis=1).T, start=1):
        yield ("dynamics", explained * (n >= 4 * count), count, float(count))


def _gradual_steps(r, coefficients, count, longest):
    """Give the squares that the best gradual step explains at each onset, and its ramp's length."""
    remaining, fits, ramp = len(r) - np.arange(count), {0: np.zeros(count)}, MIN_RAMP_POINTS
    while ramp <= longest:
        shape = _residuals_of(np.minimum(np.arange(1, len(r) + 1), ramp), coefficients)
        has_plateau = remaining >= ramp + MIN_PLATEAU_POINTS
        fits[ramp] = _explained_by_shape(r, shape)[:count] * has_plateau
        ramp += max(ramp // 8, 1)
    table = np.array(list(fits.values()))
    return table.max(axis=0), np.array(list(fits))[table.argmax(axis=0)]


def _residuals_of(shape, coefficients):
    return np.convolve(shape, [1.0, *-coefficients])[: len(shape)]


def _explained_by_shape(r, shape):
    products = np.correlate(r, shape, "full")[len(r) - 1 :]
    return products**2 / np.cumsum(shape**2)[::-1]


def _suffix_sums(terms):
    return np.cumsum(terms[::-1], axis=0)[::-1]


def _lagged(x, count):
    """Return lags 1 to `count` of x as columns. The first value stands in for earlier ones."""
    padded = np.concatenate([np.full(count, x[0]), x])
    return sliding_window_view(padded, count + 1)[:, ::-1][:, 1:]
