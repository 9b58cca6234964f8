"""The intakes that bring no observations: an absence, and an alarm that is called normal."""

import time
from dataclasses import dataclass, replace

from henka.ingest.intake import Intake, Plan, Read, reconfigured
from henka.schema.alarms import Alarm
from henka.schema.errors import InvalidInputError, NoSuchStreamError, NotFoundError
from henka.streams.absence import absent_alarm, is_overdue
from henka.streams.expected import MAX_EXPECTED, Expected
from henka.streams.stream import Stream


@dataclass(slots=True)
class Absence(Intake):
    """Raises `absent`, unless the stream has been heard from since it was found overdue."""

    name: str
    watched_since: float

    async def plan(self, stream: Stream, read: Read) -> Plan:
        if stream.is_new:
            raise NoSuchStreamError(self.name)
        now, setting = time.time(), stream.detector.settings.absent_after
        if not is_overdue(stream.progress, setting, self.watched_since, now):
            return Plan.without_rows(stream, alters=False)
        absent = replace(stream, new_absence=absent_alarm(stream.progress, now))
        return Plan.without_rows(absent, alters=True)


@dataclass(slots=True)
class Expectation(Intake):
    """Adds an alarm to those that its stream expects, or takes it out."""

    name: str
    alarm: Alarm
    is_expected: bool

    async def plan(self, stream: Stream, read: Read) -> Plan:
        if stream.is_new or not self.alarm.id.startswith(stream.config.incarnation):
            raise NotFoundError("the stream of this alarm has been deleted")
        if self.alarm.kind == "absent":
            raise InvalidInputError("id", "is an absence; set its stream's absent_after instead")
        kept = tuple(each for each in stream.config.expected if each.alarm_id != self.alarm.id)
        if self.is_expected and len(kept) >= MAX_EXPECTED:
            raise InvalidInputError("id", f"its stream already expects {MAX_EXPECTED} alarms")
        expected = (*kept, Expected.of(self.alarm)) if self.is_expected else kept
        stream = await reconfigured(stream, {"expected": expected}, read)
        return Plan.without_rows(stream, alters=True)
