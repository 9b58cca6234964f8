"""Streams that stop, and silences that mean nothing."""

import time

import pytest

from henka import Client
from henka.delivery.roll_call import RollCall
from henka.schema.batch import Batch
from henka.series.receiver import Receiver
from henka.series.rules import Rules
from henka.streams.absence import is_overdue
from henka.streams.head import Progress
from henka.streams.rhythm import Rhythm
from tests.processes import Server, wait_until
from tests.remote_write import STALE, write
from tests.store.workers import Worker


def rhythm_after(waits, step=0.0, rows=1, backfill=False):
    rhythm = Rhythm()
    for wait in [0, *waits]:
        rhythm = rhythm.after(wait, step, rows, backfill)
    return rhythm


def seconds_until_absent(rhythm):
    progress = Progress(count=1, arrived=1.0, rhythm=rhythm)
    overdue = (t for t in range(0, 10**6, 5) if is_overdue(progress, "auto", 0.0, 1.0 + t))
    return next(overdue, None)


@pytest.mark.parametrize(
    ("rhythm", "expected"),
    [
        (rhythm_after([1] * 20), 60),
        (rhythm_after([60] * 20), 550),
        (rhythm_after([15] * 20 + [7200]), 150),
        (rhythm_after([15] * 20 + [7200, 15]), 150),
        (rhythm_after([7200] + [15] * 20), 150),
        (rhythm_after(([60] * 600 + [50_400]) * 3), 420_000),
        (rhythm_after(([0.01] * 50 + [3600]) * 12), 32_400),
        (rhythm_after([60] * 3), None),
        (rhythm_after([0.05] * 5000, rows=1000), None),
        (rhythm_after([0.01] * 5000, step=60), None),
        (rhythm_after([2] * 100, backfill=True), None),
    ],
    ids=[
        *("fast", "slow", "just after a gap", "after a gap", "a gap first", "off at night"),
        *("hourly bursts", "too new", "a long file", "a timed file by rows", "backfill"),
    ],
)
def test_a_stream_is_absent_after_ten_of_its_usual_waits(rhythm, expected):
    assert seconds_until_absent(rhythm) == (expected and pytest.approx(expected, rel=0.12))


async def test_the_time_in_which_no_server_listened_does_not_count(store, monkeypatch):
    clock, worker = [time.time()], Worker(store)
    monkeypatch.setattr(time, "time", lambda: clock[0])
    roll_call = RollCall(store, worker, Receiver(Rules(), store, worker, 2**20), ())

    async def absences_after(seconds, step=5):
        for _ in range(seconds // step):
            clock[0] += step
            await roll_call.take()
        return len(await store.alarms("s", 10**16, 9))

    for _ in range(12):
        await worker.observe("s", Batch.of(1.0, clock[0]))
        assert await absences_after(5) == 0
    assert await absences_after(3600, step=3600) == 0
    assert await absences_after(55) == 0
    assert await absences_after(15) == 1
    assert await absences_after(200) == 1


def test_a_target_that_stops_is_one_incident_and_an_ended_series_none(tmp_path, location):
    (tmp_path / "henka.toml").write_text(
        "[[prometheus.settings]]\nmatch = '*'\nabsent_after = '3s'"
    )
    stale, quiet = STALE, {"__name__": "m0", "job": "db", "instance": "b"}

    ahead = [0]

    def scrape(*instances, value=1.0):
        labels = [
            {"__name__": f"m{i}", "job": "db", "instance": e} for e in instances for i in range(6)
        ]
        assert (
            write(
                server, *((each, [(time.time() + ahead[0], value)]) for each in labels)
            ).status_code
            == 204
        )

    def scraping_until(condition, *instances):
        def holds():
            scrape(*instances)
            time.sleep(0.2)  # the scrape interval
            return condition()

        return wait_until(holds, 60)

    with Server(tmp_path, "--store", location) as server, Client(server.url) as client:
        client.post("file", range(5000))
        for _ in range(5):
            scrape("a", "b", "c")
        scrape("b", value=stale)
        assert write(server, (quiet | {"job": "new"}, [(time.time(), stale)])).status_code == 204
        (incident,) = scraping_until(client.list_incidents, "c")
        assert incident.title == "6 streams stopped sending at instance=a, job=db"
        assert len(server.get("/v1/streams", status="silent")["streams"]) == 6
        scraping_until(
            lambda: "streams_silent 6.0" in server.http.get("/metrics/streams").text, "c"
        )
        scrape("a", "c")
        alarms = client.list_alarms(kind="absent")
        assert [(each.revision, each.end_index) for each in alarms] == [(1, 5)] * 6
        assert server.get("/v1/streams", status="silent")["streams"] == []
        assert server.get("/v1/streams")["total"] == 19
        ahead[0] = 60  # past the hold, on the data's clock
        scraping_until(lambda: client.incident(incident.id).resolution == "recovered", "a", "c")
