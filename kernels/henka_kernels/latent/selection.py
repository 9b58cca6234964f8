"""Fits each plausible latent dimension, and puts a fitted model's factors in a standard form."""

from dataclasses import replace
from itertools import zip_longest

import numpy as np

from henka_kernels.latent.em import (
    Fit,
    Model,
    Sample,
    add_factor,
    drop_factor,
    fit,
    own_lags_only,
    principal_axes,
)
from henka_kernels.runtime.records import Floats


def fit_dimensions(
    sample: Sample, max_dimension: int, search_to: int, warm_start: Model | None
) -> list[Fit]:
    """Fit k = 0, 1, ... factors, until one more no longer shortens the code. Return the fits by k.

    The search goes on at least to k = `search_to`, but never beyond `max_dimension`.

    `warm_start` is the last refit's model. It saves most of EM's steps, but may lie in a local
    optimum. So if the best dimension is no longer that model's, the search is repeated from
    scratch, and the better fit of each dimension is kept.
    """
    fits = _search(sample, max_dimension, search_to, warm_start)
    if warm_start and min(fits, key=_code_length).model.dimension != warm_start.dimension:
        pairs = zip_longest(fits, _search(sample, max_dimension, search_to, None))
        return [min(filter(None, pair), key=_code_length) for pair in pairs]
    return fits


def _code_length(fitted: Fit) -> float:
    return fitted.code_length


def _search(
    sample: Sample, max_dimension: int, search_to: int, warm_start: Model | None
) -> list[Fit]:
    """Add factors one at a time, then remove them one at a time, keeping each k's better fit.

    A fit that starts from a larger model often beats the one that was found on the way up.
    """
    current = fit(sample, warm_start or own_lags_only(sample))
    fits = {current.model.dimension: current}
    while (k := current.model.dimension) < max_dimension:
        smaller = current
        current = fit(sample, add_factor(sample, smaller), smaller.code_length)
        fits[k + 1] = current
        if k + 1 >= search_to and current.code_length >= smaller.code_length:
            break
    for k in range(max(fits) - 1, -1, -1):
        shortest = min(map(_code_length, fits.values()))
        reduced = fit(sample, drop_factor(sample, fits[k + 1]), shortest)
        fits[k] = min(fits.get(k, reduced), reduced, key=_code_length)
    return [fits[k] for k in sorted(fits)]


def canonical(fitted: Fit) -> Model:
    """Return the equivalent model with uncorrelated factors of variance 1, strongest first."""
    model = fitted.model
    if not model.dimension:
        return model
    axes = principal_axes(fitted)
    inverse = np.linalg.inv(axes.T)
    return replace(
        model,
        loadings=model.loadings @ inverse,
        transition=axes.T @ model.transition @ inverse,
        shocks=axes.T @ model.shocks @ axes,
    )


def with_signs(model: Model, signs: Floats) -> tuple[Model, Floats]:
    """Express a model for its channels multiplied by `signs` (d,), in order to show it to users.

    Any factor whose loadings would then sum to less than 0 is negated. Return the model, and the
    sign that was applied to each factor (k,).
    """
    loadings = model.loadings * signs[:, None]
    factor_signs = np.where(loadings.sum(axis=0) < 0, -1.0, 1.0)
    pair_signs = np.outer(factor_signs, factor_signs)
    graph = model.graph * np.outer(signs, signs) + 0.0  # the sum turns -0.0 into 0.0
    signed = (loadings * factor_signs, model.transition * pair_signs, model.shocks * pair_signs)
    return Model(model.intercept * signs, graph, model.noise, *signed), factor_signs
