"""The API documents as the code implies them. Run as a module, it writes them to openapi/."""

import json
from pathlib import Path

import yaml
from pydantic.json_schema import models_json_schema

from henka import __version__
from henka.api.app import create_app
from henka.api.options import Options
from henka.schema.messages import AlarmMessage, IncidentMessage, Notice
from henka.schema.names import GLOB

FOLDER = Path(__file__).parents[1] / "openapi"
MESSAGES = {"event": AlarmMessage, "incident": IncidentMessage, "notice": Notice}


def openapi():
    return create_app(Options()).openapi()


def asyncapi():
    schemas = models_json_schema(
        [(model, "serialization") for model in MESSAGES.values()],
        ref_template="#/components/schemas/{model}",
    )[1]["$defs"]
    query = {
        "stream": {"type": "string", "pattern": GLOB, "default": "*"},
        "after": {"type": "string", "default": "now", "description": "A cursor, now or oldest."},
    }
    return {
        "asyncapi": "3.1.0",
        "info": {
            "title": "Henka alarm feed",
            "version": __version__,
            "description": "The backlog after a cursor, then live events. Resume with the cursor "
            "of the last message handled. Ignore unknown fields, kinds and message types.",
        },
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "127.0.0.1:8000", "protocol": "ws"}},
        "channels": {
            "alarms": {
                "address": "/v1/alarms/ws",
                "bindings": {"ws": {"query": {"type": "object", "properties": query}}},
                "messages": {
                    name: {"payload": {"$ref": f"#/components/schemas/{model.__name__}"}}
                    for name, model in MESSAGES.items()
                },
            }
        },
        "operations": {"sendAlarms": {"action": "send", "channel": {"$ref": "#/channels/alarms"}}},
        "components": {"schemas": schemas},
    }


if __name__ == "__main__":
    (FOLDER / "openapi.json").write_text(json.dumps(openapi(), indent=2) + "\n")
    (FOLDER / "asyncapi.yaml").write_text(yaml.safe_dump(asyncapi(), sort_keys=False))
