"""Sakurai's Algorithm 1, which tracks parameters that may change by the fixed-share update.

    predict sum(w f) / sum(w)
    w' = w exp(-eta loss(y, f));      w = (1 - alpha) w' + alpha pi sum(w')

Each candidate parameter has a prediction f, a weight w and a prior probability pi. y is the
outcome, eta the learning rate, and alpha the probability of a change at each step.
Theorem 3 needs exp(-eta loss) to be concave in the prediction.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import logsumexp, softmax

from henka_kernels.exact.transitions import checked
from henka_kernels.runtime.records import Floats

Loss = Callable[[float, Floats], Floats]  # gives each prediction's loss for one outcome


def fixed_share(
    predictions: Floats, outcomes: Floats, prior: Floats, loss: Loss, eta: float, alpha: float
) -> Floats:
    """Mix the predictions (T, G) of a grid of parameters with a prior (G,) into one series (T,)."""
    predictions, prior = np.asarray(predictions), prior / np.sum(prior)
    weights, mixed = prior, np.zeros(len(outcomes))
    for t, outcome in enumerate(outcomes):
        mixed[t] = weights @ predictions[t]
        with np.errstate(divide="ignore"):
            updated = softmax(np.log(weights) - eta * loss(outcome, predictions[t]))
        weights = (1 - alpha) * updated + alpha * prior
    return mixed


def fixed_share_code_lengths(restarted: Iterable[Floats], alpha: float) -> Floats:
    """Return each order's code lengths (T, K) by fixed share, under log loss and eta = 1.

    That case has a closed form and needs no grid: w is a mixture, over the time c of the last
    change, of posteriors restarted at c. `restarted` gives their code lengths, as for
    `resetting_dms`.
    """
    if not 0 < alpha < 1:
        raise ValueError("alpha must lie between 0 and 1")
    each = map(checked, restarted)
    lengths = [next(each)[0]]
    shares = fresh = np.zeros((1, len(lengths[0])))  # the log posterior probability of each c
    for latest in each:
        joint = np.vstack([shares + np.log1p(-alpha), fresh + np.log(alpha)]) - latest
        lengths.append(-logsumexp(joint, axis=0))
        shares = joint + lengths[-1]
    return np.array(lengths)
