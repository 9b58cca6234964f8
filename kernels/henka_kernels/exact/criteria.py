"""The criteria for choosing a latent dimension: DNML, AIC and BIC. Smaller is better.

DNML is the decomposed normalised maximum likelihood (NML) code of the rows x and latent values z.

Scaling the latent values by c changes no model, but adds about n k ln c to any code of them. The
thesis leaves their scale open, and here each has variance 1.
"""

import math

import numpy as np

from henka_kernels.exact.learning import Fit
from henka_kernels.runtime.records import Floats


def regression_code_length(y: Floats, design: Floats) -> float:
    """Return Rissanen's (2000) NML code length of y (n,), given m regressors (n, m).

        (n - m) / 2 ln tau + m / 2 ln R - ln Gamma((n - m) / 2) - ln Gamma(m / 2) + n / 2 ln(n pi)

    tau is the mean squared residual, and R the mean squared fitted value. If m = 0, the terms in
    R and Gamma(m / 2) are left out.
    """
    n, m = design.shape
    fitted = design @ np.linalg.lstsq(design, y)[0]
    tau, size = (max(float((part**2).mean()), 1e-300) for part in (y - fitted, fitted))
    nats = (n - m) / 2 * math.log(tau) - math.lgamma((n - m) / 2) + n / 2 * math.log(n * math.pi)
    return float(nats + (m / 2 * math.log(size) - math.lgamma(m / 2) if m else 0.0))


def dnml(fit: Fit) -> float:
    """Return L(x | z) + L(z) at the smoothed z.

    Both are factorised NML codes, with one regression for each observed or latent variable.
    """
    x, states = fit.x, fit.posterior.states / _deviations(fit)
    observed = (
        regression_code_length(column, np.column_stack([x[:-1, parents != 0], states]))
        for column, parents in zip(x[1:].T, fit.model.graph, strict=True)
    )
    return sum(observed) + sum(regression_code_length(own, states[:-1]) for own in states[1:].T)


def aic(fit: Fit, marginal: bool = False) -> float:
    """Return -ln p(x, z) at the smoothed z, or -ln p(x) if `marginal`, plus the parameter count."""
    return _nats(fit, marginal) + _parameters(fit)


def bic(fit: Fit, marginal: bool = False) -> float:
    """Return the same as `aic`, but with a cost of ln(n) / 2 for each parameter."""
    return _nats(fit, marginal) + _parameters(fit) * math.log(len(fit.x) - 1) / 2


def _parameters(fit: Fit) -> int:
    """Count the free entries of B, Sigma, C, A and Gamma."""
    d, k = fit.model.loadings.shape
    return int(np.count_nonzero(fit.model.graph) + d + d * k + k * k + k)


def _nats(fit: Fit, marginal: bool) -> float:
    """Return -ln p(x) if `marginal`, and otherwise -ln p(x, z) with z scaled to variance 1."""
    if marginal:
        return fit.posterior.nats
    model, states, deviations = fit.model, fit.posterior.states, _deviations(fit)
    errors = fit.x[1:] - fit.x[:-1] @ model.graph.T - states @ model.loadings.T
    moves = (states[1:] - states[:-1] @ model.transition.T) / deviations
    return _gaussian(errors, model.noise) + _gaussian(moves, model.shocks / deviations**2)


def _gaussian(errors: Floats, variances: Floats) -> float:
    """Return the negative log likelihood of independent Gaussian errors with mean 0."""
    return float((errors**2 / variances + np.log(2 * np.pi * variances)).sum() / 2)


def _deviations(fit: Fit) -> Floats:
    """Return the standard deviation of each smoothed latent variable (k,), kept above 0."""
    return np.asarray(np.maximum(fit.posterior.states.std(axis=0), 1e-150))
