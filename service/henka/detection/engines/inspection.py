"""Reads the kernels' state into the `Model` that users see."""

import numpy as np

from henka.schema.model import Candidate, Latent, Model
from henka_kernels.latent.selection import with_signs
from henka_kernels.latent.tracker import LatentTracker
from henka_kernels.order.tracker import Tracker


def model_of(tracker: Tracker) -> Model:
    return Model(
        order=tracker.order,
        order_weights=tracker.order_weights().tolist(),
        switching_order=tracker.switching_order,
        frontier=[Candidate(**vars(candidate)) for candidate in tracker.candidates()],
    )


def latent_model_of(channels: tuple[str, ...], tracker: LatentTracker, order: int) -> Model:
    frame, monitor = tracker.frame, tracker.monitor
    if not (frame and monitor):
        return Model(order=order)
    model, factor_signs = with_signs(monitor.model, np.sign(frame.scale[frame.modelled]))
    modelled = [channels[j] for j in frame.modelled]
    latent = Latent(
        channels=modelled,
        set_aside=[name for name in channels if name not in modelled],
        A=model.transition.tolist(),
        B=model.graph.tolist(),
        C=model.loadings.tolist(),
        mean=(factor_signs * (monitor.kalman.to_state @ monitor.state)).tolist(),
        covariance=(monitor.kalman.covariance * np.outer(factor_signs, factor_signs)).tolist(),
        code_lengths=(tracker.code_lengths / np.log(2)).tolist(),
    )
    return Model(order=order, latent=latent)
