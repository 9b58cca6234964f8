"""`order.explain` and `order.baseline` in plain NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from henka_kernels.describe.baseline import RESOLUTION, Baseline
from henka_kernels.describe.explain import DYNAMIC_LAGS, GUARD, LEAST_VARIANCE, Account


def explain(x, t, onset, onsets, max_order):
    baseline = fit_baseline(x, t, onset - min(onset // 8, GUARD), max_order)
    r = baseline.residuals[onsets.start :]
    n = np.arange(len(r), 0, -1)[: len(onsets)]
    total = _from_each_onset(r * r)[: len(onsets)]
    price = np.log(n) / 2
    before = np.concatenate([[0.0], np.cumsum(r * r)])[: len(onsets)] / 2
    before += 1e-06 * np.abs(np.array(onsets) - onset)
    best, account = (-np.inf, Account(onset, "level", baseline))
    for kind, explained, parameters, surcharge in _accounts(x, onsets, baseline):
        left = np.maximum(total - explained, RESOLUTION * (n + total))
        cost = before + parameters * price + surcharge
        floored = np.maximum(left, LEAST_VARIANCE * n)
        if (likelihood := np.logaddexp.reduce(-cost - _nats(floored, n, kind))) > best:
            i = int(np.argmin(cost + _nats(left, n, kind)))
            named = _name(kind, explained[i], floored[i], n[i])
            best, account = (likelihood, Account(onsets[i], named, baseline))
    return account


def _nats(left, n, kind):
    rescaled = (n + n * np.log(left / n) + np.log(n)) / 2
    return rescaled if kind == "variance" else np.minimum(left / 2, rescaled)


def _name(kind, explained, left, n):
    if kind == "level" and n < left < 4 * explained:
        return kind
    return kind if explained > left - n - n * np.log(left / n) else "variance"


def fit_baseline(x, t, onset, max_order):
    orders = min(max_order, onset // 10)
    lags = _lagged(x, orders)
    n = onset - orders
    fits = []
    for fixed in ([np.ones(len(x))], [np.ones(len(x)), (t - t[onset]) / (t[-1] - t[0])]):
        design = np.column_stack([*fixed, lags])
        triangle = np.linalg.qr(np.column_stack([design, x])[orders:onset], mode="r")
        left = _from_each_onset(triangle[:, -1] ** 2)
        for width in range(len(fixed), len(left)):
            variance = max(left[width] / (n - width), RESOLUTION)
            length = n * np.log(variance) + width * (np.log(n) + 2)
            fits.append((length, variance, len(fixed), design[:, :width]))
    _, variance, fixed_count, design = min(fits, key=lambda fit: fit[0])
    beta = np.linalg.lstsq(design[orders:onset], x[orders:onset])[0]
    return Baseline(beta[fixed_count:], fixed_count == 2, (x - design @ beta) / np.sqrt(variance))


def _accounts(x, onsets, baseline):
    r = baseline.residuals[onsets.start :]
    n = len(r) - np.arange(len(onsets))
    yield ("variance", np.zeros(len(onsets)), 0, 0.0)
    impulse = np.zeros(len(r) + len(baseline.coefficients))
    impulse[: len(baseline.coefficients) + 1] = [1.0, *-baseline.coefficients]
    step = np.cumsum(impulse)[: len(r)]
    yield ("level", _explained_by_shape(r, step)[: len(onsets)], 1, 0.0)
    yield ("trend", _explained_by_shape(r, np.cumsum(step))[: len(onsets)], 1, 0.8 + 24 / n)
    lags = _lagged(x - x[-1], DYNAMIC_LAGS)[onsets.start :]
    sums = _from_each_onset(lags)[: len(onsets), :, None]
    means = sums / n[:, None, None]
    squares = _from_each_onset(lags[:, :, None] * lags[:, None, :])[: len(onsets)]
    gram = squares - means * sums.transpose(0, 2, 1)
    moment = _from_each_onset(lags * r[:, None])[: len(onsets), :, None]
    moment = moment - means * _from_each_onset(r)[: len(onsets), None, None]
    ridge = 1e-09 * np.trace(squares, axis1=1, axis2=2)[:, None, None] + RESOLUTION
    parts = np.linalg.solve(np.linalg.cholesky(gram + ridge * np.eye(DYNAMIC_LAGS)), moment) ** 2
    for count, explained in enumerate(np.cumsum(parts[:, :, 0], axis=1).T, start=1):
        yield ("dynamics", explained * (n >= 4 * count), count, float(count))


def _explained_by_shape(r, shape):
    products = np.correlate(r, shape, "full")[len(r) - 1 :]
    return products**2 / np.cumsum(shape**2)[::-1]


def _from_each_onset(terms):
    return np.cumsum(terms[::-1], axis=0)[::-1]


def _lagged(x, count):
    padded = np.concatenate([np.full(count, x[0]), x])
    return sliding_window_view(padded, count + 1)[:, ::-1][:, 1:]
