"""What each release stored opens whole, and carries on as if it had never stopped."""

import asyncio
import json
import lzma
import sqlite3
from contextlib import ExitStack, closing

import pytest

from henka import Detector
from henka.detection.long_history import LongHistory
from henka.formats.snapshots import FORMAT
from henka.ingest.upgrade import FINISHED, JOB, Upgrade
from henka.schema.alarms import last_revisions
from henka.store.backup import restore_stream
from henka.store.protocol import ALL_ROWS, StoreUnavailableError
from henka.streams.codec import read_head
from tests.processes import RedisServer, Server, henka, wait_until
from tests.receiver import Receiver
from tests.remote_write import write
from tests.store.workers import Worker
from tests.upgrades.streams import (
    CONFIG,
    DELIVERED,
    SCRAPES,
    SERVE_OPTIONS,
    STORED_SCRAPES,
    posted,
    scrapes,
)
from tests.upgrades.write_fixtures import FIXTURES, answers, post

RELEASES = [path.name.partition("-")[0] for path in sorted(FIXTURES.glob("*.backup"))]
# These no longer retain their first observation, so a borderline alarm may come or go, as may the
# return from one that only the release raised. Neither may page.
RELEARNT_IN_PART = ("weekly",)
pytestmark = pytest.mark.parametrize("release", RELEASES)


def fixture(release, name):
    return lzma.decompress((FIXTURES / f"{release}-{name}.xz").read_bytes())


def sqlite_file(release, folder):
    (folder / "old.db").write_bytes(fixture(release, "sqlite.db"))
    return str(folder / "old.db")


@pytest.fixture(params=["sqlite", "redis", "backup into sqlite", "backup into redis"])
def old_store(request, release, tmp_path):
    """The --store value of a release's store, and what that release answered about it."""
    origin = "redis" if request.param == "redis" else "sqlite"
    with ExitStack() as stack:
        if request.param == "sqlite":
            location = sqlite_file(release, tmp_path)
        elif request.param == "redis":
            (tmp_path / "dump.rdb").write_bytes(fixture(release, "redis.rdb"))
            redis = RedisServer(tmp_path, "--dir", tmp_path, "--appendonly", "no")
            location = stack.enter_context(redis).url
        else:
            into_redis = request.param.endswith("redis")
            location = (
                request.getfixturevalue("redis").url if into_redis else str(tmp_path / "new.db")
            )
            henka("import", FIXTURES / f"{release}-sqlite.backup", "--store", location, check=True)
        yield location, json.loads(fixture(release, f"{origin}.json"))


def only(keys, whole):
    """Cut `whole` down to the fields that `keys` has, since later releases may add others."""
    if isinstance(keys, dict) and isinstance(whole, dict):
        return {key: only(keys[key], whole.get(key)) for key in keys}
    if isinstance(keys, list) and len(keys) == len(whole):
        return [only(*pair) for pair in zip(keys, whole, strict=True)]
    return whole


def lasting(found):
    """Leave out the figures that a rebuild works out anew."""
    relearnt = ("evidence_bits", "order", "channel_orders", "segment_start_index")
    streams = {
        name: {key: value for key, value in stream.items() if key not in relearnt}
        for name, stream in found["streams"].items()
    }
    return found | {"streams": streams}


def onsets(alarms):
    return [alarm.onset_index for alarm in last_revisions(alarms)]


def test_a_store_opens_whole_under_two_servers_and_carries_on(old_store, tmp_path):
    location, released = old_store
    with Receiver() as receiver, ExitStack() as stack:
        (tmp_path / "henka.toml").write_text(
            CONFIG.format(url=receiver.url) + "min_severity = 'info'"
        )
        server = Server(tmp_path, "--store", location, "--workers", "2", *SERVE_OPTIONS)
        stack.enter_context(server)
        assert only(lasting(released), answers(server)) == lasting(released)
        wait_until(lambda: "Converted the last" in server.log.read_text())
        converted = answers(server)
        assert only(lasting(released), converted) == lasting(released)
        assert converted["streams"]["filtered"]["segment_start_index"] == 300

        cursor = released["events"][-1]["cursor"]
        revisions = {alarm["id"]: alarm["revision"] for alarm in released["alarms"]}
        for name, series in posted().items():
            unbroken = Detector(**series.settings)
            unbroken.update(*series.part(0, series.stored))
            expected = unbroken.update(*series.part(series.stored, None))
            retried = series.part(series.stored - 2, None) if series.times is not None else None
            events = post(server, name, *retried or series.part(series.stored, None))
            # An earlier release may have revised an alarm less often, so its numbers may differ.
            found = [(e["detected_index"], e["revised_index"], e["onset_index"]) for e in events]
            wanted = [(e.detected_index, e.revised_index, e.onset_index) for e in expected]
            if name in RELEARNT_IN_PART:
                assert len({each[0] for each in found}) <= len({each[0] for each in wanted}) + 1
                assert {e["severity"] for e in events} <= {"info"}
            else:
                assert found == wanted, name
            for event in events:
                assert event["revision"] == revisions.get(event["id"], -1) + 1
                revisions[event["id"]] = event["revision"]
        assert write(server, *scrapes(STORED_SCRAPES - 5, SCRAPES)).status_code == 204
        later = server.alarm_events(after=cursor)
        scraped = [a for a in later if "instance" in a["labels"] and not a["revision"]]
        assert [alarm["onset_index"] for alarm in scraped] == [400, 400]
        joined = server.get("/v1/streams", stream="host.*")["streams"][0]
        assert joined["count"] == SCRAPES - 1

        owed = [event["alarm"] for event in released["events"][DELIVERED:]] + later
        wait_until(lambda: len(receiver.posts) >= len(owed))
    sent = [headers["webhook-id"] for headers, _ in receiver.taken("/pager")]
    assert sent == [f"{alarm['id']}-{alarm['revision']}" for alarm in owed]
    assert "Rebuilding" not in server.log.read_text()  # which is what a damaged snapshot gets


def test_charts_have_a_releases_observations_and_readings_of_newer_ones(release, tmp_path):
    with Server(tmp_path, "--store", sqlite_file(release, tmp_path), *SERVE_OPTIONS) as server:
        for alarm in server.get("/v1/alarms")["alarms"]:
            assert server.http.get(f"/v1/alarms/{alarm['id']}/excerpt").status_code == 404
        for name, series in posted().items():
            path = f"/v1/streams/{name}"
            post(server, name, *series.part(series.stored, None))
            newer = range(series.stored, server.get(path)["count"])[-1000:]
            assert server.get(f"{path}/trace")["indices"][-len(newer) :] == list(newer), name
            assert server.http.get(f"{path}/means").status_code == 200


@pytest.mark.parametrize("name", posted())
def test_a_saved_detector_opens_and_carries_on(release, name):
    series = posted()[name]
    loaded, unbroken = (
        Detector.from_bytes(fixture(release, f"{name}.detector")),
        Detector(**series.settings),
    )
    unbroken.update(*series.part(0, series.stored))
    for field in "count", "settings", "channels", "period", "young":
        assert getattr(loaded, field) == getattr(unbroken, field)
    rest = series.part(series.stored, None)
    events = loaded.update(*rest)
    found, wanted = onsets(events), onsets(unbroken.update(*rest))
    if name in RELEARNT_IN_PART:
        assert len(found) <= len(wanted) + 1
        assert {event.severity for event in events} <= {"info"}
    else:
        assert found == wanted
        assert loaded.segment_start_index == pytest.approx(unbroken.segment_start_index, abs=2)


async def test_a_conversion_that_fails_or_races_converts_each_stream_once(
    release, tmp_path, location, open_store, monkeypatch
):
    monkeypatch.setattr("henka.ingest.upgrade.PAGE", 4)
    monkeypatch.setattr("henka.ingest.upgrade.LEASE_SECONDS", 0.001)  # so that both get to work
    source = await open_store(sqlite_file(release, tmp_path))
    stores, applied = [await open_store(location) for _ in range(3)], []
    for head in await source.heads("", "", 99):
        await restore_stream(stores[0], await source.load(head.name, ALL_ROWS))

    def counting(commit, fails_after):
        async def counted(each):
            if len(applied) == fails_after:
                raise StoreUnavailableError("killed")
            (won,) = await commit(each)
            applied.extend([each.name] * won)
            return [won]

        return counted

    for store, fails_after in zip(stores, (5, None, None), strict=True):
        store.commit = counting(store.commit, fails_after)
    dying, *others = (Upgrade(store, Worker(store)) for store in stores)
    with pytest.raises(StoreUnavailableError):
        await dying.resume()
    async with asyncio.timeout(60):
        while (await stores[0].bookmarks()).get(JOB) != FINISHED:
            await asyncio.gather(*(upgrade.resume() for upgrade in others))
    heads = await stores[0].heads("", "", 99)
    assert sorted(applied) == [head.name for head in heads]
    assert {read_head(head)[0].snapshot_format for head in heads} == {FORMAT}
    long = (await stores[0].load("weekly", 1)).long_history
    assert len(LongHistory.from_bytes(long, 1).means[0]) > 6250
    assert (await stores[0].read_feed(0, 9)).entries == []


def test_a_backup_of_an_old_store_leaves_it_to_its_own_release(release, tmp_path):
    def version():
        with closing(sqlite3.connect(file)) as db:
            return db.execute("PRAGMA user_version").fetchone()

    file = sqlite_file(release, tmp_path)
    before = version()
    assert "Exported 9 streams" in henka("export", tmp_path / "backup", "--store", file).stdout
    assert version() == before
    henka("import", tmp_path / "backup", "--store", tmp_path / "new.db", check=True)
    with Server(tmp_path, "--store", str(tmp_path / "new.db"), *SERVE_OPTIONS) as server:
        released = lasting(json.loads(fixture(release, "sqlite.json")))
        assert only(released, answers(server)) == released
