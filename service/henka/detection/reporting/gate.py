"""Decides which alarms and revisions are published, and in what form.

A change is held back if it is a habit, or if `min_change` or `direction` leaves it out. It is still
revisited, and if it no longer is by then, it is published as a new alarm.
"""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from henka.schema.alarms import JOINT_KINDS, Alarm, Severity, more_severe
from henka.schema.settings import Settings
from henka_kernels.mechanisms import Veto


class Gate(BaseModel, frozen=True):
    """What became of the latest change.

    It is part of a snapshot's header, so a change to its fields needs a migration.
    """

    published_onset: int = 0  # of the latest change that was published, as last revised
    held: bool = False
    unknown_cycle: str | None = None  # as when it was raised, so that its revisions say the same
    severity: Severity = "info"  # the highest that was published
    # A change may be published under another index than it was found at: late, or as the revision
    # of a spike. `skipped` is then what its revisions' numbers exceed the published ones by.
    skipped: int = 0
    index: int = 0  # or 0, if it is published where it was found
    time: datetime | None = None

    def opened(self, held: bool, unknown_cycle: str | None) -> Self:
        """Start on a new change, in a stream that is too young to know `unknown_cycle`."""
        return type(self)(
            published_onset=self.published_onset, held=held, unknown_cycle=unknown_cycle
        )

    def continuing(self, spike: Alarm, unknown_cycle: str | None, revision: int = 0) -> Self:
        """Publish a change, from this `revision` on, under the id of the spike that began it."""
        return type(self)(
            unknown_cycle=unknown_cycle,
            severity=spike.severity,
            skipped=revision - spike.revision - 1,
            index=spike.detected_index,
            time=spike.detected_time,
        )

    def released(self, revision: Alarm, index: int, time: datetime | None) -> Self:
        """Stop holding the change back. This revision becomes its alarm, raised at `index`."""
        late = {"held": False, "skipped": revision.revision, "index": index, "time": time}
        return self.model_copy(update=late)

    def published_id(self, alarm: Alarm) -> str | None:
        """Give the id under which users know the latest change, or None if they do not."""
        return None if self.held else str(self.index) if self.index else alarm.id

    def publish(self, event: Alarm) -> tuple[Self, Alarm]:
        """Give an event of the latest change the form in which users get it."""
        changes: dict[str, Any] = {"severity": more_severe(event.severity, self.severity)}
        gate = self.model_copy(update=changes | {"published_onset": event.onset_index})
        if self.index:
            changes |= {"id": str(self.index), "revision": event.revision - self.skipped}
            changes |= {"detected_index": self.index, "detected_time": self.time}
        changes["previous_severity"] = self.severity if event.revision > self.skipped else None
        return gate, marked_young(event.model_copy(update=changes), self.unknown_cycle)


def marked_young(alarm: Alarm, unknown_cycle: str | None) -> Alarm:
    """Say in an alarm that its stream was too young to know this cycle, if one is given."""
    if not unknown_cycle:
        return alarm
    remark = "" if unknown_cycle == "any" else f"; too young to know a {unknown_cycle} cycle"
    return alarm.model_copy(update={"young": True, "summary": alarm.summary + remark})


def veto_by_settings(alarm: Alarm, settings: Settings) -> Veto | None:
    """Name the setting that leaves this alarm out, if one does.

    A change between channels has no size or direction in any channel's units, and always passes.
    """
    if alarm.kind in JOINT_KINDS:
        return None
    if settings.direction not in ("both", alarm.direction):
        return Veto.DIRECTION
    return None if meets_min_change(alarm, settings) else Veto.MIN_CHANGE


def meets_min_change(alarm: Alarm, settings: Settings) -> bool:
    before, after = alarm.before, alarm.after
    least = least_change(settings, before.level, before.spread)
    return max(abs(after.level - before.level), abs(after.spread - before.spread)) >= least


def least_change(settings: Settings, level: float, spread: float) -> float:
    """Give `min_change` in the units of a channel that has this level and spread."""
    least = settings.min_change
    if isinstance(least, str):
        return float(least[:-1]) / 100 * max(abs(level), spread)
    return least
