"""A look inside a stream's detector."""

from pydantic import BaseModel, Field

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


class Model(BaseModel):
    order: int = Field(description="As the stream reports it.")
    order_weights: list[float] = Field(description="The fixed-share posterior of orders 0, 1, ...")
    switching_order: int = Field(description="The last order on switching DMS's best path.")
    frontier: list[Candidate] = Field(description="Oldest first.")


def model_of(tracker: Tracker) -> Model:
    return Model(
        order=tracker.order,
        order_weights=tracker.order_weights().tolist(),
        switching_order=tracker.switching_order,
        frontier=[Candidate(**vars(candidate)) for candidate in tracker.candidates()],
    )
