"""Decides when a stream is absent, and writes the alarm that says so."""

from henka.schema.alarms import NOTABLE, Alarm, Regime
from henka.schema.durations import in_words, seconds_in
from henka.schema.times import UNTIMED, format_time, from_micros, to_datetime
from henka.streams.head import Progress
from henka.streams.patches import split_status
from henka.streams.rhythm import SILENT_SECONDS

MAX_SIZE = 1000.0
_NOTHING = Regime(level=0.0, spread=0.0, slope=0.0, autocorrelation=0.0, order=0)


def is_plainly_present(status: bytes, absent_after: str, now: float) -> bool:
    """Tell from a stored status's patch alone, which is quick, that a stream is not silent.

    A stream with a patch has no absence open, and holds no samples.
    """
    _, patch = split_status(status)
    patience = min(SILENT_SECONDS, seconds_in(absent_after) or SILENT_SECONDS)
    return patch is not None and now - patch["arrived"] <= patience


def is_overdue(progress: Progress, absent_after: str, watched_since: float, now: float) -> bool:
    """Tell whether a stream should now be called absent.

    Only the time since `watched_since` counts, since before that no server may have been listening.
    """
    if absent_after == "off" or progress.absence or progress.has_ended or not progress.count:
        return False
    if progress.hold or (absent_after == "auto" and not progress.rhythm.is_steady):
        return False
    patience = seconds_in(absent_after) or progress.rhythm.patience
    return now - max(progress.arrived or now, watched_since) > patience


def absent_alarm(progress: Progress, now: float) -> Alarm:
    """Write the alarm for an overdue stream. Its indices are those of the missing observation."""
    waited, interval = now - (progress.arrived or now), progress.rhythm.interval
    onset = detected = None
    last = from_micros(round((now - waited) * 1e6))
    if progress.newest_time != UNTIMED:
        last = from_micros(progress.newest_time)
        onset, detected = (
            from_micros(progress.newest_time + round(seconds * 1e6))
            for seconds in (min(interval, waited), waited)
        )
    pace = f", having sent about every {in_words(interval)}" if interval >= 1 else ""
    return Alarm(
        id=f"a{progress.count}",
        revision=0,
        onset_index=progress.count,
        onset_time=onset,
        detected_index=progress.count,
        detected_time=detected,
        revised_index=progress.count,
        kind="absent",
        direction=None,
        size=min(waited / (interval or waited), MAX_SIZE),
        severity=NOTABLE,
        evidence_bits=0.0,
        before=_NOTHING,
        after=_NOTHING,
        summary=f"stopped sending after {format_time(last)}{pace}",
    )


def ended(absent: Alarm, time: int) -> Alarm:
    """Revise an absence by the observation that ended it, which has this time or `UNTIMED`."""
    end = to_datetime(time)
    remark = f", and was back at {format_time(end)}" if end else ", and is back"
    changes = {"revision": 1, "previous_severity": absent.severity, "end_time": end}
    return absent.model_copy(
        update=changes | {"end_index": absent.onset_index, "summary": absent.summary + remark}
    )
