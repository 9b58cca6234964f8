"""Recursive least squares for every order at once, in every slot.

A slot regresses y = x_t - anchor on the row z = [1, lag 1, ..., lag K], with and without the time
tau. It keeps Z'WZ as R'DR, with R unit upper triangular (Gentleman's square-root-free Givens
rotations), so the first k + 1 columns are the regression of order k and one sweep serves all.
The thesis leaves the estimator open; weights W from the robust code are ours.
"""

from typing import Annotated

from henka_kernels.order.shapes import PerModelAndSlot, PerOrderAndSlot, PerSlot, Size
from henka_kernels.runtime.compiled import kernel
from henka_kernels.runtime.records import Floats, Record

# A slot fed its own predictions can diverge. This keeps its squares finite.
LARGEST_LAG = 2e50


class Bank(Record):
    anchor: PerSlot  # values are relative to it, so a large offset costs no precision
    origin: PerSlot  # the index at which tau is 0
    lags: Annotated[Floats, "lags", "slots"]  # newest first
    pivot: PerOrderAndSlot  # D
    factor: Annotated[Floats, "pairs", "slots"]  # R above its diagonal, row by row
    trend_pivot: PerOrderAndSlot  # g: the weighted squares of tau that order k leaves unexplained
    slope: PerOrderAndSlot  # b: the coefficient of that remainder


class Forecast(Record):
    """What the bank makes of one observation."""

    error: PerModelAndSlot  # e
    inflation: PerModelAndSlot  # h: predictive variance over noise variance
    time_left: PerOrderAndSlot  # tau, less its regression on order k's columns
    row: Annotated[Floats, "columns", "slots"]  # [z, tau, y], reduced in place
    running: PerSlot  # h while predicting, w while learning
    gain: PerSlot


@kernel
def predict(bank: Bank, size: Size, index: float, value: float, out: Forecast) -> None:
    """Give each model's error and inflation, (models, slots).

    Step j subtracts z_j R_jl from each later entry z_l. Then order j has e = y and
    h = 1 + sum(z_i^2 / d_i, i <= j); with a trend, e - b_j tau and h + tau^2 / g_j.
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
            out.time_left[j, s] = tau
            out.error[2 * j, s] = y
            out.inflation[2 * j, s] = h
            out.error[2 * j + 1, s] = y - bank.slope[j, s] * tau
            out.inflation[2 * j + 1, s] = h + tau * tau / bank.trend_pivot[j, s]


@kernel
def learn(
    bank: Bank, size: Size, index: float, value: float, weight: PerSlot, forecast: Forecast
) -> None:
    """Add the row that `predict` saw, with weight w (slots,).

    Step j: d' = d_j + w z_j^2;  R_jl += (w z_j / d') (reduced z_l);  w <- w d_j / d';
    g_j += w tau^2;  b_j += w tau e' / g_j, where e' is the trend model's error.
    """
    _load_row(bank, size, index, value, forecast)
    for s in range(len(bank.anchor)):
        forecast.running[s] = weight[s]
    pair = 0
    for j in range(size.orders):
        for s in range(len(bank.anchor)):
            w, z, tau = forecast.running[s], forecast.row[j, s], forecast.time_left[j, s]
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
        bank.lags[0, s] = min(max(y, -LARGEST_LAG), LARGEST_LAG)


@kernel
def fill_lags(bank: Bank, size: Size, value: float) -> None:
    """Take up the series again at `value`, as if it had long been there."""
    for lag in range(size.orders - 1):
        for s in range(size.slots):
            bank.lags[lag, s] = value - bank.anchor[s]


@kernel
def _load_row(bank: Bank, size: Size, index: float, value: float, out: Forecast) -> None:
    for s in range(size.slots):
        out.row[0, s] = 1.0
        out.row[size.orders, s] = index - bank.origin[s]
        out.row[size.orders + 1, s] = value - bank.anchor[s]
    for lag in range(size.orders - 1):
        for s in range(size.slots):
            out.row[lag + 1, s] = bank.lags[lag, s]
