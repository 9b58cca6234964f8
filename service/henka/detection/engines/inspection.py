"""A look inside a stream's detector."""

import numpy as np
from pydantic import BaseModel, Field

from henka_kernels.latent.selection import upright
from henka_kernels.latent.tracker import LatentTracker
from henka_kernels.order.tracker import Tracker


class Candidate(BaseModel):
    """A candidate time of the last change."""

    t_c: int = Field(description="The index at which this candidate's regime began.")
    order: int
    trend: bool
    code_length: float = Field(
        description="Bits for the whole stream, on the best resetting path that ends here."
    )
    evidence_bits: float = Field(description="Bits saved against the incumbent.")
    weight: float = Field(description="The fixed-share posterior of this change time.")
    incumbent: bool = Field(description="Whether this is the last confirmed change.")


class Latent(BaseModel):
    """s_t = A s_(t-1) + w and x_t = c + B x_(t-1) + C s_t + v, for x in standard deviations."""

    channels: list[str] = Field(description="The rows of B and C: those with noise of their own.")
    set_aside: list[str] = Field(
        description="Those with no noise of their own, or with a long gap."
    )
    A: list[list[float]]
    B: list[list[float]] = Field(description="B[i][j] is channel j's effect on the next i.")
    C: list[list[float]] = Field(description="Loadings on factors of variance 1, strongest first.")
    mean: list[float] = Field(description="The Kalman filter's forecast of the next factors.")
    covariance: list[list[float]] = Field(description="Of that forecast's error.")
    code_lengths: list[float] = Field(description="Bits for the last fit's rows, by dimension.")


class Model(BaseModel, json_schema_serialization_defaults_required=True):
    """The first four fields are for one channel, and `latent` for several, once they are fitted."""

    order: int = Field(description="As the stream reports it.")
    order_weights: list[float] = Field(
        default=[], description="The fixed-share posterior of orders 0, 1, ..."
    )
    switching_order: int | None = Field(
        default=None, description="The last order on switching DMS's best path."
    )
    frontier: list[Candidate] = Field(default=[], description="Oldest first.")
    latent: Latent | None = None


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
    model, factor_signs = upright(monitor.model, np.sign(frame.scale[frame.modelled]))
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
