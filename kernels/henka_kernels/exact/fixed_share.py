"""Algorithm 1 (Sakurai): parameters that may change, estimated by fixed share.

    predict sum(w f) / sum(w)
    w' = w exp(-eta loss(y, f));      w = (1 - alpha) w' + alpha pi sum(w')

Theorem 3 needs exp(-eta loss) to be concave in the prediction.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import logsumexp, softmax

from henka_kernels.exact.transitions import checked
from henka_kernels.runtime.records import Floats

Loss = Callable[[float, Floats], Floats]  # of an outcome, under each of some predictions


def fixed_share(
    predictions: Floats, outcomes: Floats, prior: Floats, loss: Loss, eta: float, alpha: float
) -> Floats:
    """Its predictions (T,), from those of a grid of parameters (T, G) with a prior (G,)."""
    predictions, prior = np.asarray(predictions), prior / np.sum(prior)
    weights, mixed = prior, np.zeros(len(outcomes))
    for t, outcome in enumerate(outcomes):
        mixed[t] = weights @ predictions[t]
        with np.errstate(divide="ignore"):
            updated = softmax(np.log(weights) - eta * loss(outcome, predictions[t]))
        weights = (1 - alpha) * updated + alpha * prior
    return mixed


def fixed_share_code_lengths(restarted: Iterable[Floats], alpha: float) -> Floats:
    """Nats (T, K) under log loss and eta = 1, in closed form.

    w is then a mixture, over the last change c, of posteriors restarted at c. `restarted` gives
    their code lengths, as for `resetting_dms`.
    """
    if not 0 < alpha < 1:
        raise ValueError("alpha must lie between 0 and 1")
    each = map(checked, restarted)
    lengths = [next(each)[0]]
    shares = fresh = np.zeros((1, len(lengths[0])))  # the logarithms of each c's posterior
    for latest in each:
        joint = np.vstack([shares + np.log1p(-alpha), fresh + np.log(alpha)]) - latest
        lengths.append(-logsumexp(joint, axis=0))
        shares = joint + lengths[-1]
    return np.array(lengths)
