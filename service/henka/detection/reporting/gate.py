"""Decides which alarms and revisions are published, by the settings `min_change` and `direction`.

A change that is held back is still revisited. If it has grown enough by then, it is published as a
new alarm.
"""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from henka.schema.alarms import JOINT_KINDS, Alarm
from henka.schema.settings import Settings
from henka_kernels.mechanisms import Veto, is_on


class Gate(BaseModel, frozen=True):
    """What became of the latest change.

    It is part of a snapshot's header, so a change to its fields needs a migration.
    """

    published_onset: int = 0  # of the latest alarm that was published, as last revised
    held: bool = False
    unknown_cycle: str | None = None  # as when it was raised, so that its revisions say the same
    # For a change published late: how many revisions were held back, and where it was published.
    skipped: int = 0
    index: int = 0
    time: datetime | None = None

    def opened(self, alarm: Alarm, settings: Settings, unknown_cycle: str | None) -> Self:
        """Start on a new change, in a stream that is too young to know `unknown_cycle`."""
        held = veto_by_settings(alarm, settings) is not None
        return type(self)(
            published_onset=self.published_onset, held=held, unknown_cycle=unknown_cycle
        )

    def released(self, revision: Alarm, index: int, time: datetime | None) -> Self:
        """Stop holding the change back. This revision becomes its alarm, raised at `index`."""
        late = {"held": False, "skipped": revision.revision, "index": index, "time": time}
        return self.model_copy(update=late)

    def publish(self, event: Alarm) -> tuple[Self, Alarm]:
        """Give an event of the latest change the form in which users get it."""
        changes: dict[str, Any] = {}
        if self.skipped:
            changes |= {"id": str(self.index), "revision": event.revision - self.skipped}
            changes |= {"detected_index": self.index, "detected_time": self.time}
        if cycle := self.unknown_cycle:
            remark = "" if cycle == "any" else f"; too young to know a {cycle} cycle"
            changes |= {"young": True, "summary": event.summary + remark}
        gate = self.model_copy(update={"published_onset": event.onset_index})
        return gate, event.model_copy(update=changes) if changes else event


def veto_by_settings(alarm: Alarm, settings: Settings) -> Veto | None:
    """Name the setting that leaves this alarm out, if one does.

    A change between channels has no size or direction in any channel's units, and always passes.
    """
    if alarm.kind in JOINT_KINDS:
        return None
    if settings.direction not in ("both", alarm.direction) and is_on(Veto.DIRECTION):
        return Veto.DIRECTION
    before, after, least = alarm.before, alarm.after, settings.min_change
    if isinstance(least, str):
        least = float(least[:-1]) / 100 * max(abs(before.level), before.spread)
    size = max(abs(after.level - before.level), abs(after.spread - before.spread))
    return Veto.MIN_CHANGE if size < least and is_on(Veto.MIN_CHANGE) else None
