"""Write the fixtures of a release. Run it once for each release, with that release's code:

    PYTHONPATH=RELEASE/kernels:RELEASE/service python -m tests.upgrades.write_fixtures COMMIT

It uses only the public library, API and commands, so that it works with any release.
"""

import hashlib
import json
import lzma
import sys
import tempfile
from pathlib import Path

import numpy as np

from henka import Detector
from tests.processes import RedisServer, Server, henka, wait_until
from tests.receiver import Receiver
from tests.remote_write import write
from tests.series import steps
from tests.upgrades.streams import CONFIG, DELIVERED, STORED_SCRAPES, posted, scrapes

FIXTURES = Path(__file__).parent / "fixtures"


def post(server, name, values, times):
    """Post observations in batches, and return the alarms and revisions that they led to."""
    events = []
    for start in range(0, len(values), 1000):
        part = slice(start, start + 1000)
        body = {"values": np.where(np.isnan(values[part]), None, values[part]).tolist()}
        if times is not None:
            body["timestamps"] = times[part].tolist()
        response = server.post(name, **body)
        assert response.status_code == 200, response.text
        events += response.json()["alarms"]
    return events


def answers(server):
    """Read everything that the API tells of a store. Observations are reduced to a digest."""
    streams = {each["name"]: each for each in server.get("/v1/streams")["streams"]}
    for name, stream in streams.items():
        del stream["status"]  # it depends on the clock
        page = server.get(f"/v1/streams/{name}/observations", start_index=0, limit=100_000)
        observations = [page[key] for key in ("start_index", "values", "timestamps")]
        stream["observations"] = hashlib.sha256(json.dumps(observations).encode()).hexdigest()
    alarms = server.get("/v1/alarms", limit=1000)["alarms"]
    return {"streams": streams, "alarms": alarms, "events": server.get("/v1/events")["events"]}


def fill(folder, store):
    """Fill a store through a server, and return that server's `answers`."""
    with Receiver(lambda path: 204 if len(receiver.taken(path)) < DELIVERED else 503) as receiver:
        (folder / "henka.toml").write_text(CONFIG.format(url=receiver.url))
        with Server(folder, "--store", store) as server:
            for name, series in posted().items():
                body = {"settings": series.settings, "labels": {"team": "wéb"}}
                server.http.put(f"/v1/streams/{name}", json=body).raise_for_status()
                post(server, name, *series.part(0, series.stored - 3))
                for index in range(series.stored - 3, series.stored):  # these stay in the journal
                    post(server, name, *series.part(index, index + 1))
            write(server, *scrapes(0, STORED_SCRAPES)).raise_for_status()
            server.http.put("/v1/streams/empty", json={"settings": {"period": 24}})
            post(server, "deleted", steps(0, 9, length=50), None)
            server.http.delete("/v1/streams/deleted").raise_for_status()
            wait_until(lambda: len(receiver.posts) > DELIVERED)
            return answers(server)


def write_fixtures(commit, folder):
    def keep(name, data):
        (FIXTURES / f"{commit}-{name}.xz").write_bytes(lzma.compress(data))

    file = folder / "henka.db"
    keep("sqlite.json", json.dumps(fill(folder, str(file))).encode())
    henka("export", FIXTURES / f"{commit}-sqlite.backup", "--store", file, check=True)
    keep("sqlite.db", file.read_bytes())
    with RedisServer(folder, "--rdbcompression", "no") as redis:
        keep("redis.json", json.dumps(fill(folder, redis.url)).encode())
        redis.client.save()
        keep("redis.rdb", (redis.log.parent / "dump.rdb").read_bytes())
    for name, series in posted().items():
        detector = Detector(**series.settings)
        detector.update(*series.part(0, series.stored))
        keep(f"{name}.detector", detector.to_bytes())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_fixtures(sys.argv[1], Path(scratch))
