"""Sequential Bayesian code lengths of Gaussian autoregressions, for the DMS algorithms.

The thesis leaves the prior open. For order k, the model and prior here are

    x_t ~ N(c + beta' z_t, v);   c ~ N(0, v reach);   beta ~ N(0, v I);   v ~ InverseGamma(1, 1/4)

z_t holds the k values before x_t, or 0 before the first. The prior suits noise of variance near 1,
and `reach` should be the variance of the series' levels, in units of the noise variance.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from henka_kernels.runtime.records import Floats

SHAPE, RATE = 1.0, 0.25  # of the prior on v
LARGEST = 1e5  # the limit on |x|, beyond which the recursion loses its precision


def whole_past_code_lengths(x: Floats, orders: int, reach: float = 1.0) -> Floats:
    """Code each value of x (T,) under orders 0 to K - 1, each learnt from all earlier values.

    Return the code lengths (T, K).
    """
    return np.vstack(list(_code_lengths(x, orders, 1, reach)))


def restarted_code_lengths(x: Floats, orders: int, reach: float = 1.0) -> Iterator[Floats]:
    """Yield x_t's code lengths (t + 1, K) for each t, by where learning starts and by order.

    Row c is for the models that have learnt only from x_c to x_(t-1).
    """
    return _code_lengths(x, orders, len(x), reach)


def _code_lengths(x: Floats, orders: int, starts: int, reach: float) -> Iterator[Floats]:
    """Yield each value's code lengths under models that start at the first `starts` indices."""
    if not (np.abs(x) < LARGEST).all():
        raise ValueError(f"x must be numbers within ±{LARGEST:g}; centre and scale them first")
    posteriors = [_Posteriors(starts, k + 1, reach) for k in range(orders)]
    padded = np.append(np.zeros(orders - 1), x)
    for t, value in enumerate(x):
        z, counts = (
            np.append(1.0, padded[t : t + orders - 1][::-1]),
            t - np.arange(min(t + 1, starts)),
        )
        shape = SHAPE + counts / 2
        constant = gammaln(shape) - gammaln(shape + 0.5) + np.log(2 * np.pi) / 2
        each = [own.code_and_learn(z[: k + 1], value, shape) for k, own in enumerate(posteriors)]
        yield np.column_stack(each) + constant[:, None]


class _Posteriors:
    """One order's normal-inverse-gamma posteriors, one for each index at which learning starts."""

    def __init__(self, starts: int, width: int, reach: float) -> None:
        self.mean, self.rate = np.zeros((starts, width)), np.full(starts, RATE)
        self.covariance = np.tile(np.eye(width), (starts, 1, 1))  # in units of v
        self.covariance[:, 0, 0] = reach

    def code_and_learn(self, z: Floats, value: float, shape: Floats) -> Floats:
        """Code `value` under the first `len(shape)` posteriors, and then update them with it.

        `z` holds the regressors, and `shape` each posterior's shape parameter. The code is the
        predictive Student's t, less the terms that depend only on `shape`, which the caller adds.
        """
        mean, rate, covariance = (a[: len(shape)] for a in (self.mean, self.rate, self.covariance))
        pull, error = covariance @ z, value - mean @ z
        inflation = 1 + pull @ z
        added = error**2 / (2 * inflation)
        nats: Floats = np.log(rate * inflation) / 2 + (shape + 0.5) * np.log1p(added / rate)
        gain = pull / inflation[:, None]
        mean += gain * error[:, None]
        covariance -= gain[:, :, None] * pull[:, None, :]
        rate += added
        return nats
