"""One regime's fitted model, its filter, and the search for the next change."""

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

WARM_ROWS = 500  # a fit of fewer is too rough to start the next from
LENGTHS = np.array([6, 10, 16, 24, 40, 64, 96, 136, 192])


@dataclass(frozen=True)
class Monitor:
    model: Model
    kalman: Filter
    calibration: Calibration
    output: Output  # from the second fitted row on
    state: Floats  # a (k,)

    @classmethod
    def of(cls, model: Model, x: Floats, first: Floats, index: int) -> Self:
        """Replay the fitted rows x (n, d) from `index`. `first` (d,) is x[0], repaired."""
        kalman, (d, k) = Filter.of(model), model.loadings.shape
        output, state = kalman.run(model, x[1:], index + 1, first, np.zeros(k))
        parameters = 1 + k + np.count_nonzero(model.graph) / d
        return cls(model, kalman, Calibration.of(output, parameters), output, state)

    def extended(self, x: Floats, index: int) -> Self:
        new, state = self.kalman.run(self.model, x, index, self.output.repaired[-1], self.state)
        parts = zip(vars(self.output).values(), vars(new).values(), strict=True)
        return replace(self, output=Output(*map(np.concatenate, parts)), state=state)

    def check(self, ends: Integers, restless: float) -> tuple[Floats, Floats]:
        """After each count of rows, the greatest strength (ends,), and `Comparison.unrest`."""
        comparison = Comparison(self.output, self.kalman, self.calibration, restless, ends, LENGTHS)
        strengths = [each.strength.max(axis=1) for each in comparison.statistics().values()]
        return np.max(strengths, axis=0), comparison.unrest()

    def likeliest_change(
        self, end: int, frame: Frame, restless: float
    ) -> tuple[Trigger, int, Floats]:
        """Search every window that ends after `end` rows for the strongest statistic.

        Return its trigger, the window's length, and each channel's share in it (channels,).
        """
        ends, lengths = np.array([end]), np.arange(3, LENGTHS[-1] + 1)
        comparison = Comparison(self.output, self.kalman, self.calibration, restless, ends, lengths)
        statistics = comparison.statistics()
        trigger = max(statistics, key=lambda each: statistics[each].strength.max())
        best = int(np.argmax(statistics[trigger].strength[0]))
        shares = np.zeros(len(frame.centre))
        shares[frame.modelled] = statistics[trigger].shares[0, best] + 1e-12
        return trigger, int(lengths[best]), shares


def refit(
    raw: Floats,
    index: int,
    frame: Frame,
    old: tuple[Frame, Monitor] | None,
    most: int,
    least: int,
    caution: float,
) -> tuple[list[Fit], Floats]:
    """Fit the window `raw` (n, channels), which starts at `index`. Give the fits and repaired rows.

    Outliers and missing cells are repaired by the last fit, or else by a rough one made first.
    `caution` multiplies the price of a factor.
    """
    x, start = frame.standardise(raw), None
    most = min(most, len(frame.modelled) // 2)
    rough = np.where(np.isnan(x), np.random.default_rng(index).normal(size=x.shape), x.clip(-4, 4))
    if old and np.array_equal(old[0].modelled, frame.modelled):
        mended = frame.standardise(old[0].restore(old[1].output.repaired[-len(raw) :]))
        if old[1].calibration.fitted >= WARM_ROWS and old[1].model.dimension <= most:
            start = _in_frame(old[1].model, old[0], frame)
    else:
        first = fit(Sample(rough), own_lags_only(Sample(rough))).model
        mended = Monitor.of(first, x, rough[0], index).output.repaired
    rough[-len(mended) :] = mended
    dispersion = old[1].calibration.dispersion if old else 1.0
    return fit_dimensions(Sample(rough, caution * dispersion), most, least, start), rough


def _in_frame(model: Model, old: Frame, new: Frame) -> Model:
    """The same model for channels standardised anew: x' = ratio x + shift."""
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
