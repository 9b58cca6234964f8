"""Recursive least squares for every order at once, in every slot.

A slot regresses y = x_t - anchor on the row z = [1, lag 1, ..., lag K], with and without the time
tau. It keeps Z'WZ as R'DR, with R unit upper triangular (Gentleman's square-root-free Givens
rotations). The first k + 1 columns are then the regression of order k, so one sweep over the
columns serves all orders.

The thesis leaves the estimator open. The weights W are our addition, and come from `code.py`.
"""

from typing import Annotated

from henka_kernels.order.shapes import PerModelAndSlot, PerOrderAndSlot, PerSlot, Size
from henka_kernels.runtime.compiled import kernel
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
    running: PerSlot  # carried from order to order: h in `predict`, w in `learn`
    gain: PerSlot  # w z_j / d' at the current step of `learn`


@kernel
def predict(bank: Bank, size: Size, index: float, value: float, out: Forecast) -> None:
    """Write each model's error and variance inflation for `value` to `out`, (models, slots).

    Step j subtracts z_j R_jl from each later entry z_l of the row. Order j then has

        without a trend:  e = y,            h = 1 + sum(z_i^2 / d_i, i <= j)
        with a trend:     e - b_j tau,      h + tau^2 / g_j
    """
    _load_row(bank, size, index, value, out)
    for s in range(len(bank.anchor)):
        out.running[s] = 1.0
    pair = 0
    for j in range(size.orders):
        for later in range(j + 1, size.orders + 2):
            for s in range(size.slots):
                out.row[later, s] -= out.row[j, s] * bank.factor[pair, s]
            pair += 1
        for s in range(len(bank.anchor)):
            tau, y = out.row[size.orders, s], out.row[size.orders + 1, s]
            h = out.running[s] + out.row[j, s] ** 2 / bank.pivot[j, s]
            out.running[s] = h
            out.time_residual[j, s] = tau
            out.error[2 * j, s] = y
            out.inflation[2 * j, s] = h
            out.error[2 * j + 1, s] = y - bank.slope[j, s] * tau
            out.inflation[2 * j + 1, s] = h + tau * tau / bank.trend_pivot[j, s]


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
    for s in range(len(bank.anchor)):
        forecast.running[s] = weight[s]
    pair = 0
    for j in range(size.orders):
        for s in range(len(bank.anchor)):
            w, z, tau = forecast.running[s], forecast.row[j, s], forecast.time_residual[j, s]
            pivot = bank.pivot[j, s] + w * z * z
            rate = w / pivot
            w = rate * bank.pivot[j, s]
            bank.pivot[j, s] = pivot
            bank.trend_pivot[j, s] += w * tau * tau
            bank.slope[j, s] += w * tau * forecast.error[2 * j + 1, s] / bank.trend_pivot[j, s]
            forecast.gain[s] = rate * z
            forecast.running[s] = w
        for later in range(j + 1, size.orders + 2):
            for s in range(size.slots):
                reduced = forecast.row[later, s] - forecast.row[j, s] * bank.factor[pair, s]
                forecast.row[later, s] = reduced
                bank.factor[pair, s] += forecast.gain[s] * reduced
            pair += 1


@kernel
def push_lag(bank: Bank, size: Size, value: float, correction: PerSlot) -> None:
    """Make `value - correction` (slots,) each slot's newest lag."""
    for lag in range(size.orders - 2, 0, -1):
        for s in range(size.slots):
            bank.lags[lag, s] = bank.lags[lag - 1, s]
    for s in range(size.slots):
        y = (value - bank.anchor[s]) - correction[s]
        bank.lags[0, s] = min(max(y, -MAX_LAG_MAGNITUDE), MAX_LAG_MAGNITUDE)


@kernel
def fill_lags(bank: Bank, size: Size, value: float) -> None:
    """Set every lag of every slot to `value`, as if the series had long been at that level."""
    for lag in range(size.orders - 1):
        for s in range(size.slots):
            bank.lags[lag, s] = value - bank.anchor[s]


@kernel
def _load_row(bank: Bank, size: Size, index: float, value: float, out: Forecast) -> None:
    """Write each slot's row [z, tau, y] to `out.row`."""
    for s in range(size.slots):
        out.row[0, s] = 1.0
        out.row[size.orders, s] = index - bank.origin[s]
        out.row[size.orders + 1, s] = value - bank.anchor[s]
    for lag in range(size.orders - 1):
        for s in range(size.slots):
            out.row[lag + 1, s] = bank.lags[lag, s]
