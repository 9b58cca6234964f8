"""henka watch."""

import json
import logging

from henka.cli.errors import CommandError
from henka.client.http import ServerError
from henka.client.socket import follow_feed

log = logging.getLogger(__name__)


def run(url: str, stream: str, after: str, as_json: bool) -> None:
    try:
        for message in follow_feed(url, stream, after):
            kind = message["type"]
            if kind == "hello":
                log.info("Watching %s after %s", stream, message["cursor"])
            elif kind == "gap":
                log.warning("Some alarms may be missing: the server no longer has them.")
            if as_json and kind in ("alarm", "revision", "gap"):
                print(json.dumps(message), flush=True)
            elif kind in ("alarm", "revision"):
                alarm = message["alarm"]
                print(f"{kind:<8}  {alarm['stream']}  {alarm['summary']}", flush=True)
    except ServerError as error:
        raise CommandError(error) from None
