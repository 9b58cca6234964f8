"""Fitting each plausible latent dimension."""

from dataclasses import replace
from itertools import zip_longest

import numpy as np

from henka_kernels.latent.em import (
    Fit,
    Model,
    Sample,
    fit,
    own_lags_only,
    principal_axes,
    with_one_less,
    with_one_more,
)
from henka_kernels.runtime.records import Floats


def fit_dimensions(sample: Sample, most: int, least: int, start: Model | None) -> list[Fit]:
    """Fits for k = 0, 1, ..., up to the first that is no shorter, and at least to `least`.

    `start` is the last refit's model. It saves most of the steps, but may sit in a local optimum,
    so a climb from nothing gives a second opinion whenever it would change the dimension.
    """
    fits = _climb(sample, most, least, start)
    if start and min(fits, key=_length).model.dimension != start.dimension:
        pairs = zip_longest(fits, _climb(sample, most, least, None))
        return [min(filter(None, pair), key=_length) for pair in pairs]
    return fits


def _length(fitted: Fit) -> float:
    return fitted.code_length


def _climb(sample: Sample, most: int, least: int, start: Model | None) -> list[Fit]:
    """Up, then back down: a model cut from a larger one often beats that found going up."""
    current = fit(sample, start or own_lags_only(sample))
    fits = {current.model.dimension: current}
    while (k := current.model.dimension) < most:
        smaller, current = current, fit(sample, with_one_more(sample, current), _length(current))
        fits[k + 1] = current
        if k + 1 >= least and current.code_length >= smaller.code_length:
            break
    for k in range(max(fits) - 1, -1, -1):
        cut = fit(sample, with_one_less(sample, fits[k + 1]), min(map(_length, fits.values())))
        fits[k] = min(fits.get(k, cut), cut, key=_length)
    return [fits[k] for k in sorted(fits)]


def canonical(fitted: Fit) -> Model:
    """The same model with factors of variance 1, strongest first."""
    model = fitted.model
    if not model.dimension:
        return model
    axes = principal_axes(fitted)
    back = np.linalg.inv(axes.T)
    return replace(
        model,
        loadings=model.loadings @ back,
        transition=axes.T @ model.transition @ back,
        shocks=axes.T @ model.shocks @ axes,
    )


def upright(model: Model, signs: Floats) -> tuple[Model, Floats]:
    """For channels times `signs` (d,), with factors signed to load upwards; and those signs."""
    loadings = model.loadings * signs[:, None]
    turns = np.where(loadings.sum(axis=0) < 0, -1.0, 1.0)
    both = np.outer(turns, turns)
    graph = model.graph * np.outer(signs, signs) + 0.0
    turned = (loadings * turns, model.transition * both, model.shocks * both)
    return Model(model.intercept * signs, graph, model.noise, *turned), turns
