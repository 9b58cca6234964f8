import asyncio
import gzip
import json
import signal
import subprocess
import sys

import pytest

from henka import Detector
from henka.delivery.feed import Feed
from henka.schema.batch import Batch
from henka.schema.names import Glob
from henka.store.backup import import_store
from henka.store.protocol import ALL_ROWS, StoreUnavailableError
from tests.processes import henka
from tests.series import findings, steps
from tests.store.workers import Worker, published

VALUES = steps(0, 6, 0, 5, length=3000)


async def run(*arguments):
    return await asyncio.to_thread(henka, *arguments)


async def contents(store):
    streams = [await store.load(h.name, ALL_ROWS) for h in await store.heads("", "", 99)]
    kept = [
        (
            s.head.name,
            s.head.config,
            s.head.status,
            s.snapshot,
            s.long_history,
            s.blocks,
            b"".join(s.journal),
        )
        for s in streams
    ]
    alarms = await store.alarms(None, 10**16, 999)
    return kept, await store.read_feed(0, 999), alarms, await store.bookmarks()


@pytest.fixture
async def source(tmp_path, open_store):
    store = await open_store(str(tmp_path / "source.db"))
    worker = Worker(store)
    await worker.configure("empty", {"max_order": 2}, {"é": "日本"})
    await worker.observe("rows", Batch.of(VALUES[:900].reshape(-1, 3), range(300), "abc"))
    await worker.observe("gone", Batch.of(VALUES[2800:3200]))
    await worker.delete("gone")
    for start in [*range(0, 8900, 100), 8900]:
        await worker.observe("s", Batch.of(VALUES[start : min(start + 100, 8903)]))
    await store.set_bookmark("webhook ops", "0000abcd-5")
    exported = await run("export", tmp_path / "backup", "--store", store)
    assert "Exported 3 streams and" in exported.stdout, exported.stderr
    return store


async def test_a_store_moves_whole_there_and_back_and_carries_on(
    tmp_path, source, location, open_store
):
    back = tmp_path / "back.db"
    for command, place in ("import", location), ("export", location), ("import", back):
        result = await run(command, tmp_path / "backup", "--store", place)
        assert result.returncode == 0, result.stderr
    store, cursor = await open_store(location), await Feed(source).locate("now")
    assert (
        await contents(store)
        == await contents(source)
        == await contents(await open_store(str(back)))
    )
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0

    later = (await Worker(store).observe("s", Batch.of(VALUES[8903:]), 8903)).alarms
    events = [event for event in await published(store) if event["stream"] == "s"]
    assert findings(events) == findings(Detector().update(VALUES))
    assert [e.alarm for e in (await Feed(store).poll(Glob("*"), str(cursor), 99)).events] == list(
        later
    )
    assert later


async def test_a_bad_file_or_a_used_store_is_refused_before_any_write(tmp_path, source, redis):
    whole, before = (tmp_path / "backup").read_bytes(), await contents(source)
    lines = gzip.decompress(whole).splitlines(keepends=True)
    newer = json.dumps({"henka_backup": 3}).encode() + b"\n"
    for data, cause in [
        (whole[:-9], "cut short"),
        (gzip.compress(b"".join(lines[:-1])), "cut short"),
        (b"value\n1\n", "not a Henka backup"),
        (gzip.compress(b"".join([newer, *lines[1:]])), "format 3"),
    ]:
        (tmp_path / "bad").write_bytes(data)
        assert cause in (await run("import", tmp_path / "bad", "--store", tmp_path / "new")).stderr
    assert (
        "no store at" in (await run("export", tmp_path / "x", "--store", tmp_path / "new")).stderr
    )
    assert "no store in" in (await run("export", tmp_path / "backup", "--store", redis.url)).stderr
    assert ((tmp_path / "backup").read_bytes(), redis.client.keys()) == (whole, [])
    assert "the store itself" in (await run("export", source, "--store", source)).stderr
    assert "already holds" in (await run("import", tmp_path / "backup", "--store", source)).stderr
    assert await contents(source) == before


async def test_an_import_that_was_cut_short_is_not_served_and_can_be_run_again(
    tmp_path, source, redis, open_store
):
    async def fail(_):
        raise StoreUnavailableError("gone")

    store = await open_store(redis.url)
    store.restore_feed = fail
    with pytest.raises(StoreUnavailableError):
        await import_store(store, tmp_path / "backup", lambda _: None)
    assert "unfinished" in (await run("serve", "--port", 0, "--store", redis.url)).stderr
    assert (await run("import", tmp_path / "backup", "--store", redis.url)).returncode == 0
    assert await contents(store) == await contents(source)


@pytest.mark.parametrize(("how", "unnamed"), [(signal.SIGKILL, True), (signal.SIGTERM, False)])
async def test_a_killed_export_leaves_nothing_behind(tmp_path, open_store, how, unnamed):
    """It is killed in the middle of its writing, also as on a system without unnamed files."""
    await open_store(store := str(tmp_path / "h.db"))
    (folder := tmp_path / "backups").mkdir()
    program = f"""if True:
        import os, signal
        from henka.cli.main import main
        {"" if unnamed else "del os.O_TMPFILE"}
        os.fsync = lambda _: print("writing", flush=True) or signal.raise_signal({how.value})
        main()"""
    command = [sys.executable, "-c", program, "export", folder / "b", "--store", store]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    assert (done.stdout, bool(done.returncode)) == ("writing\n", True)
    assert not list(folder.iterdir())
