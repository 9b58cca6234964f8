"""The vetoes that keep the triggers of several channels from reporting one change twice."""

from henka.schema.alarms import JOINT_KINDS, Alarm
from henka.schema.batch import Channels
from henka_kernels.findings import JOINT_TRIGGERS, SEASON_TRIGGERS, Finding
from henka_kernels.mechanisms import Veto, is_on

SUDDEN_ROWS = 12  # from onset to alarm, fewer than these make a change sudden
MAX_CHANNELS_FOR_GRADUAL = 3
YOUNG_STREAM_ROWS = 256
# A channel's change that began this soon after an alarm is taken as part of it. After a change
# between channels, a channel's own tracker may take hundreds of rows to notice.
SAME_STEP_ROWS = 32
SAME_CHANGE_ROWS = 320


def veto_in_seasonal_channel(finding: Finding) -> Veto | None:
    """Leave the level and the noise of a seasonal channel to its own pattern's triggers."""
    if finding.trigger in SEASON_TRIGGERS or finding.trigger in JOINT_TRIGGERS:
        return None
    return _first_that_applies({Veto.SEASONAL_CHANNEL: True})


def veto_of_channel_tracker(
    finding: Finding, channels: Channels, is_seasonal: bool, last: Alarm | None
) -> Veto | None:
    """Judge what one channel's own tracker found, given the stream's last alarm.

    Accept it if it is sudden, or if the joint model has too few channels or rows to judge it.
    """
    count = finding.index + 1
    is_sudden = count - finding.onset < SUDDEN_ROWS
    is_young = last is None and count < YOUNG_STREAM_ROWS
    can_judge_jointly = len(channels) > MAX_CHANNELS_FOR_GRADUAL and not is_young
    follows_last = last is not None and finding.onset <= last.detected_index + _same_change_rows(
        last, channels[finding.lead], is_sudden
    )
    return _first_that_applies(
        {
            Veto.SEASONAL_CHANNEL: is_seasonal,
            Veto.SAME_CHANGE: follows_last,
            Veto.GRADUAL_IN_CHANNEL: can_judge_jointly and not is_sudden,
        }
    )


def _same_change_rows(last: Alarm, channel: str, is_sudden: bool) -> int:
    """Give the span after the last alarm in which this channel's change is part of that one."""
    if not is_sudden or last.kind in JOINT_KINDS:
        return SAME_CHANGE_ROWS
    return 0 if channel == last.channels[0].name else SAME_STEP_ROWS


def _first_that_applies(rules: dict[Veto, bool]) -> Veto | None:
    return next((veto for veto, applies in rules.items() if applies and is_on(veto)), None)
