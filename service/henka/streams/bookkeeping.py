"""Brings a stream's `Progress` up to date with the rows and events of a commit."""

from collections.abc import Sequence

from henka.detection.pipeline import Pipeline
from henka.schema.alarms import Alarm
from henka.schema.observations import Rows
from henka.schema.times import UNTIMED
from henka.streams.expected import lowered
from henka.streams.head import Config, Progress
from henka.streams.rhythm import steps_after

MAX_LOWERED = 4  # only the latest change and the latest spike can be revised
MAX_PRODUCERS = 64  # whose last rows a stream remembers


def progress_after(
    before: Progress, detector: Pipeline, rows: Rows, now: float, backfill: bool
) -> Progress:
    """Work out the progress after these rows, which the detector has just read."""
    newest, arrived, rhythm = before.newest_time, before.arrived or now, before.rhythm
    if len(rows):
        times = rows["time"]
        previous, newest = times.item(-2) if len(rows) > 1 else newest, times.item(-1)
        step = 0.0 if previous == UNTIMED else (newest - previous) / 1e6
        wait = now - arrived if before.count else 0.0
        arrived, rhythm = now, rhythm.after(wait, step, len(rows), backfill)
    return Progress(
        count=detector.count,
        alarm_count=before.alarm_count,
        newest_time=newest,
        arrived=arrived,
        rhythm=rhythm,
        steps=steps_after(before.steps, before.newest_time, rows),
        has_ended=backfill if len(rows) else before.has_ended,
        absence=before.absence,
        lowered=before.lowered,
        backfilled=before.backfilled,
        backfilled_spike=before.backfilled_spike,
        producers=before.producers,
        replica=before.replica,
        hold=before.hold,
        waiting=before.waiting,
        readings=detector.readings(),
    )


def credit_producer(progress: Progress, producer: str, start: int) -> None:
    """Note that a producer wrote the rows from `start` on."""
    others = dict(progress.producers)
    first, stop = others.pop(producer, (start, start))
    latest = (
        *others.items(),
        (producer, (first if stop == start else start, progress.count)),
    )
    progress.producers = dict(latest[-MAX_PRODUCERS:])


def count_and_mark(
    progress: Progress, config: Config, events: Sequence[Alarm], backfill: bool
) -> tuple[Alarm, ...]:
    """Count the new alarms, lower expected ones, and mark backfill and its revisions."""
    marked = []
    for event in events:
        progress.alarm_count += not event.revision
        revisable = progress.backfilled, progress.backfilled_spike
        is_history = event.detected_index in revisable if event.revision else backfill
        if is_history and event.kind == "spike":
            progress.backfilled_spike = event.detected_index
        elif is_history:
            progress.backfilled = event.detected_index
        final, index = event, event.detected_index
        if config.expected or progress.lowered:
            final, is_lowered = lowered(event, config.expected, index in progress.lowered)
            others = tuple(each for each in progress.lowered if each != index)
            progress.lowered = (others + (index,) * is_lowered)[-MAX_LOWERED:]
        marked.append(final.model_copy(update={"backfill": True}) if is_history else final)
    return tuple(marked)
