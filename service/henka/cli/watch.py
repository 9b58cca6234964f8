"""The command `henka watch`."""

import logging

from henka.cli import incidents
from henka.cli.output import described
from henka.client.blocking import Client
from henka.schema.messages import AlarmMessage, IncidentMessage

log = logging.getLogger(__name__)


def run(client: Client, stream: str, after: str, as_json: bool) -> None:
    for message in client.events(stream, after):
        if message.type == "hello":
            log.info("Watching %s after %s", stream, message.cursor)
        elif as_json and message.type != "heartbeat":
            print(message.model_dump_json(), flush=True)
        elif isinstance(message, AlarmMessage):
            alarm = message.alarm
            remark = " (backfill)" if alarm.backfill else ""
            columns = f"{message.type:<8}  {alarm.severity:<8}  {alarm.stream}"
            print(f"{columns}  {described(alarm)}{remark}", flush=True)
        elif isinstance(message, IncidentMessage):
            print(f"incident  {incidents.described(message.incident)}", flush=True)
