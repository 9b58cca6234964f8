"""Fits a regime's model, and monitors later rows against it for the next change."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from henka_kernels.latent.em import Fit, Model, Sample, fit, own_lags_only
from henka_kernels.latent.frame import Frame
from henka_kernels.latent.selection import fit_dimensions
from henka_kernels.latent.statistics import Calibration, Comparison
from henka_kernels.latent.whitening import Filter, Output
from henka_kernels.mechanisms import Trigger
from henka_kernels.runtime.records import Floats, Integers

MIN_WARM_START_ROWS = 500  # a fit on fewer rows is too rough to start the next one from
# The lengths of the windows that each check compares with the rows before them.
CHECK_WINDOW_ROWS = np.array([6, 10, 16, 24, 40, 64, 96, 136, 192])


@dataclass(frozen=True)
class Monitor:
    """A fitted model with its running Kalman filter, and all of that filter's output so far."""

    model: Model
    kalman: Filter
    calibration: Calibration
    output: Output  # for the fitted rows from the second on, and for all rows since
    state: Floats  # the filter's prediction a of the next factors (k,)

    @classmethod
    def of(cls, model: Model, x: Floats, first_row: Floats, index: int) -> Self:
        """Filter the fitted rows x (n, d), which begin at `index`, and calibrate on the output.

        The first row serves only as a lag, so the caller passes it repaired, as `first_row` (d,).
        """
        kalman, (d, k) = Filter.of(model), model.loadings.shape
        output, state = kalman.run(model, x[1:], index + 1, first_row, np.zeros(k))
        parameters_per_channel = 1 + k + np.count_nonzero(model.graph) / d
        return cls(model, kalman, Calibration.of(output, parameters_per_channel), output, state)

    def extended(self, x: Floats, index: int) -> Self:
        """Filter further rows x (n, d), which begin at `index`, and append their output."""
        new, state = self.kalman.run(self.model, x, index, self.output.repaired[-1], self.state)
        parts = zip(vars(self.output).values(), vars(new).values(), strict=True)
        return replace(self, output=Output(*map(np.concatenate, parts)), state=state)

    def check(self, ends: Integers, misfit_factors: Floats) -> tuple[Floats, Floats]:
        """Test for a change as of each of `ends`, which count rows of the output.

        Return the greatest strength of any statistic in any window (ends,), and
        `Comparison.misfit_nats` (ends, d).
        """
        comparison = self._compare(ends, CHECK_WINDOW_ROWS, misfit_factors)
        strengths = [each.strength.max(axis=1) for each in comparison.statistics().values()]
        return np.max(strengths, axis=0), comparison.misfit_nats()

    def likeliest_change(
        self, end: int, frame: Frame, misfit_factors: Floats
    ) -> tuple[Trigger, int, Floats]:
        """Find the strongest statistic as of `end` rows of output, trying every window length.

        Return its trigger, the window's length, and each channel's share in it (channels,).
        """
        ends, lengths = np.array([end]), np.arange(3, CHECK_WINDOW_ROWS[-1] + 1)
        statistics = self._compare(ends, lengths, misfit_factors).statistics()
        trigger = max(statistics, key=lambda each: statistics[each].strength.max())
        best = int(np.argmax(statistics[trigger].strength[0]))
        shares = np.zeros(len(frame.centre))
        shares[frame.modelled] = statistics[trigger].shares[0, best] + 1e-12
        return trigger, int(lengths[best]), shares

    def _compare(self, ends: Integers, lengths: Integers, misfit_factors: Floats) -> Comparison:
        return Comparison(self.output, self.kalman, self.calibration, misfit_factors, ends, lengths)


def refit(
    rows: Floats,
    index: int,
    frame: Frame,
    previous: tuple[Frame, Monitor] | None,
    max_dimension: int,
    search_to: int,
    factor_cost_scale: float,
) -> tuple[list[Fit], Floats]:
    """Fit each plausible dimension to rows (n, channels), which begin at `index`.

    Return the fits, by dimension, and the standardised and repaired rows (n, d) that they used.
    Outliers and missing cells are repaired by the `previous` fit if it models the same channels,
    and otherwise by a preliminary fit without factors. The factors' cost is multiplied by
    `factor_cost_scale`, and by the previous fit's kurtosis ratio. `fit_dimensions` explains
    `search_to`.
    """
    x, warm_start = frame.standardise(rows), None
    max_dimension = min(max_dimension, len(frame.modelled) // 2)
    # Until a filter has repaired them, missing cells are filled with noise and outliers clipped.
    filled = x.clip(-4, 4)
    if (missing := np.isnan(x)).any():
        filled[missing] = np.random.default_rng(index).normal(size=x.shape)[missing]
    if previous and np.array_equal(previous[0].modelled, frame.modelled):
        old_frame, old = previous
        repaired = frame.standardise(old_frame.unstandardise(old.output.repaired[-len(rows) :]))
        has_enough_rows = old.calibration.fitted_rows >= MIN_WARM_START_ROWS
        if has_enough_rows and old.model.dimension <= max_dimension:
            warm_start = _convert_model(old.model, old_frame, frame)
    else:
        preliminary = fit(Sample(filled), own_lags_only(Sample(filled))).model
        repaired = Monitor.of(preliminary, x, filled[0], index).output.repaired
    filled[-len(repaired) :] = repaired
    kurtosis_ratio = previous[1].calibration.kurtosis_ratio if previous else 1.0
    sample = Sample(filled, factor_cost_scale * kurtosis_ratio)
    return fit_dimensions(sample, max_dimension, search_to, warm_start), filled


def _convert_model(model: Model, old: Frame, new: Frame) -> Model:
    """Express a model in another frame's standardisation, in which x' = ratio x + shift."""
    kept = new.modelled
    ratio = old.scale[kept] / new.scale[kept]
    shift = (old.centre[kept] - new.centre[kept]) / new.scale[kept]
    graph = model.graph * ratio[:, None] / ratio
    return replace(
        model,
        intercept=ratio * model.intercept + shift - graph @ shift,
        graph=graph,
        noise=model.noise * ratio**2,
        loadings=model.loadings * ratio[:, None],
    )
