"""Recursive least squares for every order at once, in every slot.

A slot regresses y = x_t - anchor on the row z = [1, lag 1, ..., lag K], with and without the time
tau. It keeps Z'WZ as R'DR, with R unit upper triangular (Gentleman's square-root-free Givens
rotations). The first k + 1 columns are then the regression of order k, so one sweep over the
columns serves all orders.

The thesis leaves the estimator open. The weights W are our addition, and come from `code.py`.
"""

from typing import Annotated

import numpy as np

from henka_kernels.order.shapes import PerModelAndSlot, PerOrderAndSlot, PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.lanes import load
from henka_kernels.runtime.records import Floats, Record

# A slot fed its own predictions can diverge. This keeps its squares finite.
MAX_LAG_MAGNITUDE = 2e50


class Bank(Record):
    """The regressions of every slot, in factored form."""

    anchor: PerSlot  # subtracted from every value, so that a large offset costs no precision
    origin: PerSlot  # the index at which tau is 0
    lags: Annotated[Floats, "lags", "slots"]  # earlier values less the anchor, newest first
    pivot: PerOrderAndSlot  # D
    factor: Annotated[Floats, "pairs", "slots"]  # R above its diagonal, row by row
    trend_pivot: PerOrderAndSlot  # g: the weighted squares of tau that order k leaves unexplained
    slope: PerOrderAndSlot  # b: the coefficient of that unexplained part of tau


class Forecast(Record):
    """Every model's prediction error for one observation, and working space for the sweep."""

    error: PerModelAndSlot  # e: the value less the prediction
    inflation: PerModelAndSlot  # h: predictive variance over noise variance
    time_residual: PerOrderAndSlot  # tau, less its regression on order k's columns
    row: Annotated[Floats, "columns", "slots"]  # [z, tau, y], reduced in place


@kernel
def predict(bank: Bank, size: Size, index: float, value: float, out: Forecast) -> None:
    """Write each model's error and variance inflation for `value` to `out`, (models, slots).

    Step j subtracts z_j R_jl from each later entry z_l of the row. Order j then has

        without a trend:  e = y,            h = 1 + sum(z_i^2 / d_i, i <= j)
        with a trend:     e - b_j tau,      h + tau^2 / g_j
    """
    _load_row(bank, size, index, value, out)
    h, pair = load(out.row, 0), 0  # the intercept's ones
    for j in range(size.orders):
        z = load(out.row, j)
        for later in range(j + 1, size.orders + 2):
            out.row[later] = load(out.row, later) - z * load(bank.factor, pair)
            pair += 1
        tau, y = load(out.row, size.orders), load(out.row, size.orders + 1)
        h = h + z * z / load(bank.pivot, j)
        out.time_residual[j] = tau
        out.error[2 * j] = y
        out.inflation[2 * j] = h
        out.error[2 * j + 1] = y - load(bank.slope, j) * tau
        out.inflation[2 * j + 1] = h + tau * tau / load(bank.trend_pivot, j)


@kernel
def learn(
    bank: Bank, size: Size, index: float, value: float, weight: PerSlot, forecast: Forecast
) -> None:
    """Update the regressions with the row that `predict` last saw, with weight w (slots,).

    With e' the error of the model with a trend, step j does

        d' = d_j + w z_j^2;    R_jl += (w z_j / d') (reduced z_l);    w <- w d_j / d'
        g_j += w tau^2;        b_j += w tau e' / g_j
    """
    _load_row(bank, size, index, value, forecast)
    w, pair = load(weight), 0
    for j in range(size.orders):
        z, tau = load(forecast.row, j), load(forecast.time_residual, j)
        pivot = load(bank.pivot, j) + w * z * z
        rate = w / pivot
        w = rate * load(bank.pivot, j)
        trend_pivot = load(bank.trend_pivot, j) + w * tau * tau
        bank.pivot[j], bank.trend_pivot[j] = pivot, trend_pivot
        correction = w * tau * load(forecast.error, 2 * j + 1) / trend_pivot
        bank.slope[j] = load(bank.slope, j) + correction
        gain = rate * z
        for later in range(j + 1, size.orders + 2):
            reduced = load(forecast.row, later) - z * load(bank.factor, pair)
            forecast.row[later] = reduced
            bank.factor[pair] = load(bank.factor, pair) + gain * reduced
            pair += 1


@kernel
def push_lag(bank: Bank, size: Size, value: float, correction: PerSlot) -> None:
    """Make `value - correction` (slots,) each slot's newest lag."""
    for lag in range(size.orders - 2, 0, -1):
        bank.lags[lag] = load(bank.lags, lag - 1)
    # In this order the result is rounded as the data are, so a constant predicts itself exactly.
    y = (value - load(correction)) - load(bank.anchor)
    bank.lags[0] = np.minimum(np.maximum(y, -MAX_LAG_MAGNITUDE), MAX_LAG_MAGNITUDE)


@kernel
def fill_lags(bank: Bank, size: Size, value: float) -> None:
    """Set every lag of every slot to `value`, as if the series had long been at that level."""
    for lag in range(size.orders - 1):
        bank.lags[lag] = value - load(bank.anchor)


@kernel
def _load_row(bank: Bank, size: Size, index: float, value: float, out: Forecast) -> None:
    """Write each slot's row [z, tau, y] to `out.row`."""
    for s in range(len(bank.anchor)):
        out.row[0, s] = 1.0
    for lag in range(size.orders - 1):
        out.row[lag + 1] = load(bank.lags, lag)
    out.row[size.orders] = index - load(bank.origin)
    out.row[size.orders + 1] = value - load(bank.anchor)
