"""Which events are published, and how. `min_change` and `direction` hold some changes back."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel

from henka.schema.alarms import Alarm
from henka.schema.settings import Settings


class Gate(BaseModel, frozen=True):
    """What became of the latest change. One that grows is let through at a later review."""

    held: bool = False
    unknown_cycle: str | None = None  # when it was raised; its revisions keep that
    # For one let through late: the revision at which, and where.
    skipped: int = 0
    index: int = 0
    time: datetime | None = None

    def admit(
        self,
        events: list[Alarm],
        settings: Settings,
        now: datetime | None,
        unknown_cycle: str | None,
    ) -> tuple[Self, list[Alarm]]:
        """Of the events that one observation led to, those to publish."""
        gate, passed = self, []
        for event in events:
            if event.revision == 0:
                gate = type(self)(
                    held=not is_worth_it(event, settings), unknown_cycle=unknown_cycle
                )
            elif gate.held and is_worth_it(event, settings):
                # An index makes the id, so this observation's belongs to its last event.
                late = event is events[-1]
                index = event.revised_index if late else event.detected_index
                time = now if late else event.detected_time
                late_as = {"held": False, "skipped": event.revision, "index": index, "time": time}
                gate = gate.model_copy(update=late_as)
            if not gate.held:
                passed.append(gate._with_youth(gate._renumbered(event)))
        return gate, passed

    def _with_youth(self, event: Alarm) -> Alarm:
        if (cycle := self.unknown_cycle) is None:
            return event
        remark = "" if cycle == "any" else f"; too young to know a {cycle} cycle"
        return event.model_copy(update={"young": True, "summary": event.summary + remark})

    def _renumbered(self, event: Alarm) -> Alarm:
        if not self.skipped:
            return event
        raised = {"id": str(self.index), "detected_index": self.index, "detected_time": self.time}
        return event.model_copy(update=raised | {"revision": event.revision - self.skipped})


def is_worth_it(alarm: Alarm, settings: Settings) -> bool:
    """Changes between channels have no size or side in any one's units, and always are."""
    if alarm.kind in ("correlation", "latent_dimension"):
        return True
    before, after, least = alarm.before, alarm.after, settings.min_change
    if isinstance(least, str):
        least = float(least[:-1]) / 100 * max(abs(before.level), before.spread)
    size = max(abs(after.level - before.level), abs(after.spread - before.spread))
    return size >= least and settings.direction in ("both", alarm.direction)
