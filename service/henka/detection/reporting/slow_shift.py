"""Reports what a habit would hide: a move of the level about which it swings."""

from henka.detection.reporting.moment import Moment
from henka.detection.reporting.report import Report
from henka.detection.reporting.summary import summarise
from henka.schema.alarms import WARNING_SIZE, Alarm, severity_of
from henka.schema.times import to_datetime
from henka_kernels.describe.change import span_of
from henka_kernels.size.habit import COMPARED_POINTS, shift_beneath


def slow_shift(held: Alarm, moment: Moment, published_onset: int) -> Report | None:
    """Restate a change that is held as a habit, if the level beneath that has moved far.

    A shift near the latest published onset is that change. A pattern guards its own level.
    """
    history, lead = moment.history, moment.lead_of(held.channels)
    if moment.models.patterns[lead]:
        return None
    points = history.points(range(history.start, history.end), lead)
    first, size = shift_beneath(points["value"])
    onset = int(points["index"][first])
    if size < WARNING_SIZE or onset - published_onset < COMPARED_POINTS:
        return None
    before, after = (
        regime.model_copy(
            update={
                "level": float(part["value"].mean()),
                "spread": float(part["value"].std()),
                "slope": 0.0,
                "span": span_of(part["index"]),
            }
        )
        for regime, part in (
            (held.before, points[:first][-COMPARED_POINTS:]),
            (held.after, points[first:]),
        )
    )
    time, name = to_datetime(history.time_at(onset)), held.channels and held.channels[0].name
    changes = {
        "onset_index": onset,
        "onset_time": time,
        "kind": "level",
        "direction": "up" if after.level > before.level else "down",
        "size": size,
        "severity": severity_of(size),
        "before": before,
        "after": after,
        "summary": summarise("level", before, after, onset, time, name or None),
    }
    return Report.closed(held.model_copy(update=changes))
