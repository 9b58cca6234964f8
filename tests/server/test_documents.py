"""The API documents."""

import json

import jsonschema
import yaml

from tests import specs
from tests.processes import receive
from tests.series import steps

OPENAPI = json.loads((specs.FOLDER / "openapi.json").read_text())
ASYNCAPI = yaml.safe_load((specs.FOLDER / "asyncapi.yaml").read_text())


def test_the_documents_are_those_of_the_code(server):
    assert specs.openapi() == OPENAPI == server.get("/openapi.json"), "run scripts/regenerate"
    assert specs.asyncapi() == ASYNCAPI, "run scripts/regenerate"


def test_real_answers_and_messages_fit_the_documents(server, name):
    def check(document, schema, instance):
        jsonschema.validate(instance, {**schema, "components": document["components"]})

    channel = ASYNCAPI["channels"]["alarms"]
    assert channel["address"] == "/v1/alarms/ws"
    with server.socket(f"stream={name}") as socket:
        check(ASYNCAPI, channel["messages"]["notice"]["payload"], receive(socket, "hello"))
        server.post(name, values=steps(0, 9).tolist())
        message = receive(socket, "alarm")
        check(ASYNCAPI, channel["messages"]["event"]["payload"], message)

    for path, operations in OPENAPI["paths"].items():
        for stream in (name, "unknown", "-bad") if "get" in operations else ():
            response = server.http.get(path.format(name=stream, id=message["alarm"]["id"]))
            media_type = response.headers["content-type"].partition(";")[0]
            content = operations["get"]["responses"][str(response.status_code)]["content"]
            body = response.json() if "json" in media_type else response.text
            check(OPENAPI, content[media_type]["schema"], body)
