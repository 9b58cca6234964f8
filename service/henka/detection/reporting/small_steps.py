"""Adds up the steps that `min_change` leaves out, so that many small ones cannot pass unseen."""

from henka.detection.reporting.report import SmallSteps
from henka.detection.reporting.summary import summarise_steps
from henka.schema.alarms import Alarm


def with_step(steps: SmallSteps | None, alarm: Alarm, channel: int) -> SmallSteps | None:
    """Add a change of level to the earlier ones in its channel. Any other kind gives None."""
    if alarm.kind not in ("level", "trend"):
        return None
    step = alarm.after.level - alarm.before.level
    if steps and steps.channel == channel:
        return steps.model_copy(update={"total": steps.total + step, "count": steps.count + 1})
    return SmallSteps(
        channel=channel,
        total=step,
        count=1,
        onset_index=alarm.onset_index,
        onset_time=alarm.onset_time,
    )


def as_one_change(last: Alarm, steps: SmallSteps) -> Alarm:
    """Restate the alarm of the last small step as a change of level since the first."""
    first = {"level": last.after.level - steps.total, "span": None, "expected": False}
    before = last.before.model_copy(update=first)
    names = (channel.name for channel in last.channels[:1])
    onset = steps.onset_index, steps.onset_time
    return last.model_copy(
        update={
            "onset_index": steps.onset_index,
            "onset_time": steps.onset_time,
            "kind": "level",
            "direction": "up" if steps.total > 0 else "down",
            "before": before,
            "summary": summarise_steps(before, last.after, steps.count, *onset, *names),
        }
    )
