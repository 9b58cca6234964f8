"""Both theses' algorithms as they are defined, in plain NumPy and with no bound on time or memory.

Sakurai's dynamic model selection (DMS) of an autoregression's order is in `switching`, `resetting`,
`fixed_share` and `bounds`, and `autoregression` computes the code lengths that they take. In array
shapes, T counts values and K orders.

Sato's choice of the number of latent variables is in `luckiness`, `smoother`, `learning`,
`criteria` and `change`. There n counts rows, d columns and k latent variables.

All code lengths are in nats.
"""

from henka_kernels.exact.autoregression import restarted_code_lengths, whole_past_code_lengths
from henka_kernels.exact.bounds import (
    fixed_share_bound,
    fixed_share_overhead,
    resetting_overhead,
    switching_overhead,
)
from henka_kernels.exact.change import change_statistics, dimension_series
from henka_kernels.exact.criteria import aic, bic, dnml, regression_code_length
from henka_kernels.exact.fixed_share import fixed_share, fixed_share_code_lengths
from henka_kernels.exact.learning import learn
from henka_kernels.exact.luckiness import sparse_graph
from henka_kernels.exact.resetting import (
    resetting_dms,
    resetting_dms_by_frequency,
    shamir_merhav,
    willems,
)
from henka_kernels.exact.switching import switching_dms

__all__ = [
    "aic",
    "bic",
    "change_statistics",
    "dimension_series",
    "dnml",
    "fixed_share",
    "fixed_share_bound",
    "fixed_share_code_lengths",
    "fixed_share_overhead",
    "learn",
    "regression_code_length",
    "resetting_dms",
    "resetting_dms_by_frequency",
    "resetting_overhead",
    "restarted_code_lengths",
    "shamir_merhav",
    "sparse_graph",
    "switching_dms",
    "switching_overhead",
    "whole_past_code_lengths",
    "willems",
]
