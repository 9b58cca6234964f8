"""A detector's internal state, as the route /model and `Detector.model` show it."""

from pydantic import BaseModel, Field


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


class FindingView(BaseModel, title="Finding"):
    """A change that a trigger found, and what became of it."""

    index: int = Field(description="The observation at which it was raised, or given up.")
    onset_index: int = Field(description="The trigger's own estimate. An alarm's may be better.")
    channel: str | None = Field(description="The one with most evidence. Null for one channel.")
    evidence_bits: float
    trigger: str = Field(description="The test that found it.")
    vetoed_by: str | None = Field(description="What stopped it, or null if it raised an alarm.")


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
    findings: list[FindingView] = Field(default=[], description="The latest, oldest first.")
    vetoes: dict[str, int] = Field(default={}, description="How many findings each has stopped.")
