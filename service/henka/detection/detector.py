"""The detector that users call."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from henka.detection import snapshot
from henka.detection.pipeline import Pipeline
from henka.detection.pool import can_pool
from henka.detection.singles import Singles
from henka.detection.warm_up import compile_on_first_use
from henka.schema.alarms import Alarm
from henka.schema.batch import Batch, Channels
from henka.schema.model import Model
from henka.schema.observations import check_order, pack_row, plain_micros
from henka.schema.settings import Settings, parse_settings

POOLING_STREAK = 16  # single values in a row, after which the cost of pooling is likely to pay


class Detector:
    """Follows one stream, whose first observation fixes its channels. See `Settings` for keywords.

    Not for use by two threads at once.
    """

    __slots__ = ("_state", "_streak")

    def __init__(self, **settings: Any) -> None:
        self._state: Pipeline | Singles = Pipeline.new(parse_settings(settings))
        self._streak = 0  # single values since anything else was asked of it
        compile_on_first_use()

    def update(
        self, values: Any, timestamps: Any = None, channels: Sequence[str] | None = None
    ) -> list[Alarm]:
        """Take one observation or a batch, and return the alarms and revisions that it led to.

        `values` are numbers, rows by channels, a DataFrame, or mappings from channel to value. NaN
        and None are missing. Timestamps are Unix seconds or datetimes, and default to a pandas
        index of times. Bad input raises `ValueError` and changes nothing.
        """
        value, state = _lone(values), self._state
        time = plain_micros(value, _lone(timestamps)) if channels is None else None
        if time is not None and type(state) is Singles and state.take(pack_row(value, time), time):
            return []
        streak = 0 if time is None else self._streak + 1
        alarms = self._update(Batch.of(values, timestamps, channels))
        if streak >= POOLING_STREAK and can_pool(pipeline := self._pipeline):
            self._state = Singles(pipeline)
        self._streak = streak
        return alarms

    def _update(self, batch: Batch) -> list[Alarm]:
        pipeline = self._pipeline
        if not len(batch.rows):
            return []
        wanted = pipeline.channels if pipeline.count else batch.channels()
        rows = batch.aligned_to(wanted)
        pipeline.check_timing(rows)
        check_order(rows, pipeline.history.newest_time)
        if wanted != pipeline.channels:
            self._state = Pipeline.new(pipeline.settings, wanted)
        return self._pipeline.apply(rows)

    @property
    def _pipeline(self) -> Pipeline:
        """The detector as a pipeline, out of its pool if it was in one."""
        if isinstance(self._state, Singles):
            self._state = self._state.close()
        self._streak = 0
        return self._state

    @property
    def settings(self) -> Settings:
        return self._pipeline.settings

    @property
    def channels(self) -> Channels:
        """The channels' names. Empty for one channel."""
        return self._pipeline.channels

    @property
    def count(self) -> int:
        """How many observations it has taken, missing ones included."""
        return self._pipeline.count

    @property
    def order(self) -> int:
        """The autoregressive order of the current regime; of several channels, the highest."""
        return self._pipeline.engine.order

    @property
    def channel_orders(self) -> dict[str, int] | None:
        """Each channel's order. None for one channel, or if the channels are not tracked."""
        return self._pipeline.engine.channel_orders

    @property
    def latent_dimension(self) -> int | None:
        """How many hidden factors move the channels. None for one channel, or before a fit."""
        return self._pipeline.engine.latent_dimension

    @property
    def latent_provisional(self) -> bool:
        """Whether the current regime's dimension is still being learnt."""
        return self._pipeline.engine.latent_provisional

    @property
    def evidence_bits(self) -> float:
        """The evidence for a change at the last observation."""
        return self._pipeline.engine.evidence_bits

    @property
    def threshold_bits(self) -> float:
        """The evidence that an alarm needs."""
        return self._pipeline.budget.threshold_bits

    @property
    def segment_start_index(self) -> int:
        """The onset of the latest alarm, or 0."""
        return self._pipeline.published.gate.published_onset

    @property
    def warming(self) -> bool:
        """Whether it has seen too few values to raise an alarm."""
        return self._pipeline.engine.warming

    @property
    def period(self) -> float | None:
        """The season's length in observations; of several channels, the longest."""
        return self._pipeline.readings().period

    @property
    def channel_periods(self) -> dict[str, float] | None:
        """The periods of the channels that have a season. None for one channel."""
        return self._pipeline.readings().channel_periods

    @property
    def young(self) -> bool:
        """Whether it is too young to know its cycle."""
        return self._pipeline.readings().young

    def model(self) -> Model:
        """Show the candidate changes or the latent model, and the latest findings."""
        return self._pipeline.model()

    def to_bytes(self) -> bytes:
        """Save all its state. This release and every later one can load it."""
        return snapshot.save(self._pipeline)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Load what `to_bytes` saved. Raises `ValueError` if it is damaged or of a later release.

        State from an earlier release is relearnt from the observations that were saved with it.
        """
        return cls._around(snapshot.load(bytes(data)))

    def __copy__(self) -> Self:
        return self._around(copy.copy(self._pipeline))

    def __reduce__(self) -> tuple[Any, ...]:
        """Support `copy.deepcopy`, and sending a detector to another process."""
        return type(self).from_bytes, (self.to_bytes(),)

    @classmethod
    def _around(cls, pipeline: Pipeline) -> Self:
        detector = cls.__new__(cls)
        detector._state, detector._streak = pipeline, 0
        return detector


def _lone(given: Any) -> Any:
    """Give one number as a float, even from a batch of one. Return anything else as it is."""
    kind = type(given)
    if kind is np.ndarray and given.shape == (1,) and given.dtype.kind in "fi":
        return float(given.item())
    if kind is list and len(given) == 1 and type(given[0]) is float:
        return given[0]
    return float(given) if kind is int and abs(given) < 2**53 else given
