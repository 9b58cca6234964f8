"""The seasons of several channels. The latent model reads what their patterns leave."""

from dataclasses import dataclass, replace
from typing import IO, Self

import numpy as np

from henka.detection.engines.seasons import onset_of, past_of, places
from henka.detection.history import History
from henka.detection.reporting.channel_reporting import Cause
from henka.schema.observations import Rows
from henka_kernels.runtime import storage
from henka_kernels.runtime.records import Floats
from henka_kernels.season import discovery
from henka_kernels.season.choice import LEAST_POINTS
from henka_kernels.season.pace import DAY, Pace
from henka_kernels.season.past import Given
from henka_kernels.season.pattern import Pattern
from henka_kernels.season.season import Season


@dataclass(frozen=True)
class ChannelSeasons:
    """Each step gives a new one."""

    each: tuple[Season, ...]

    @classmethod
    def new(cls, width: int) -> Self:
        return cls((Season.new(),) * width)

    @classmethod
    def read(cls, source: IO[bytes], width: int) -> Self:
        return cls(tuple(storage.read(source, Season) for _ in range(width)))

    def to_bytes(self) -> bytes:
        return b"".join(map(storage.to_bytes, self.each))

    @property
    def patterns(self) -> list[Pattern | None]:
        return [season.pattern for season in self.each]

    def advance(self, rows: Rows, start: int, every: float) -> tuple[Self, Floats, list[int]]:
        """Read rows up to the first alarm. Give their values less the patterns, and who alarmed."""
        values, seasons, alarmed = np.array(rows["value"], order="C"), list(self.each), []
        seasonal = [(j, pattern) for j, pattern in enumerate(self.patterns) if pattern]
        for j, pattern in seasonal:
            at = places(pattern, rows, start)
            moved, errors, alarm = pattern.advance(at, values[:, j], every * len(seasonal))
            if len(errors) < len(rows):
                return self.advance(rows[: len(errors)], start, every)
            values[:, j] = np.nan if pattern.is_noiseless else errors
            seasons[j] = replace(seasons[j], pattern=moved)
            alarmed += [j] * alarm
        return type(self)(tuple(seasons)), values, alarmed

    def cause(self, history: History, alarmed: list[int]) -> Cause | None:
        if not alarmed:
            return None
        bits = np.array([pattern.evidence_bits if pattern else 0.0 for pattern in self.patterns])
        lead = int(np.argmax(bits.round(6)))
        pattern = self.patterns[lead]
        assert pattern is not None
        onset, shares = onset_of(pattern, history, lead), bits * (bits >= bits[lead] / 2)
        return Cause("season", onset, shares, float(bits[lead]), pattern.suspects_level)

    def retimed(self, history: History, pace: Pace, onset: int, channel: int) -> Self | None:
        """If a channel's timing explains its values since `onset`. Clocks change for all."""
        old = self.each[channel]
        if not (moved := old.retimed(past_of(history, pace, channel), onset)):
            return None
        each = [
            season if moved.clock == old.clock else season.under(moved.clock)
            for season in self.each
        ]
        each[channel] = moved
        return type(self)(tuple(each))

    def restarted(self, history: History) -> Self:
        """After an alarm, whose change any channel may share. One without noise would show it."""
        place, seasons = (history.end - 1, history.rows["time"][-1]), []
        for season in self.each:
            pattern = season.pattern
            untouched = pattern and pattern.is_noiseless and pattern.scan.strength < 0.5
            seasons.append(season if untouched else season.restarted(*place))
        return type(self)(tuple(seasons))

    def reviewed(self, history: History, pace: Pace, given: Given | None) -> Self:
        """One search of all channels says which are worth a search of their own."""
        values = history.rows["value"]
        if len(values) < LEAST_POINTS:
            return self
        day = DAY / pace.interval if pace.interval else 0.0
        promising = discovery.plainly_repeating(values, day) | (given is not None)
        return type(self)(
            tuple(
                season.reviewed(past_of(history, pace, j), given, promising[j])
                if promising[j] or season.pattern or pace.is_fast
                else season
                for j, season in enumerate(self.each)
            )
        )
