"""Large values are stored in pieces, which last exactly as long as the values do."""

import sqlite3
from contextlib import closing

import pytest

from henka.store import pieces
from henka.store.protocol import ABSENT, ALL_ROWS
from henka.store.redis import keys
from tests.store.commits import applies, checkpoint


def queue_of(store):
    return getattr(store, "_commits", None) or store._writes


@pytest.fixture(autouse=True)
def _tiny_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 4)


@pytest.fixture
def held(request, location):
    """Lists the values that have pieces, by their commit's token and what they are."""

    def pairs():
        if "://" not in location:
            with closing(sqlite3.connect(location)) as db:
                return db.execute("SELECT owner, what FROM pieces").fetchall()
        key = keys.partition_of("s").pieces("s")
        is_cluster = "," in location
        server = request.getfixturevalue("cluster" if is_cluster else "redis")
        fields = (server.owner(key) if is_cluster else server).client.hkeys(key)
        return [field.decode().split()[:2] for field in fields if field != b"pending"]

    return lambda: sorted({f"{bytes.fromhex(by).decode().strip()} {what}" for by, what in pairs()})


async def test_they_are_read_whole_and_go_when_replaced_trimmed_or_deleted(store, held):
    commits = [
        checkpoint("s", ABSENT, b"a", 10, long_history=b"old means"),
        checkpoint("s", b"a", b"b", 20),
        checkpoint("s", b"b", b"c", 30, keep_from=10),
    ]
    for commit in commits:
        assert await applies(store, commit)
    assert not await applies(store, checkpoint("s", b"a", b"d", 40))
    stored = await store.load("s", ALL_ROWS)
    assert stored.blocks == [commit.change.block for commit in commits[1:]]
    assert (stored.snapshot, stored.long_history) == (b"snapshot-c", b"old means")
    assert held() == ["a long", "b events", "b rows", "c events", "c rows", "c snapshot"]
    await store.delete("s")
    assert held() == []


async def test_a_commit_that_another_overtook_leaves_none(store, held, monkeypatch):
    submit, overtaken = queue_of(store).submit, []

    async def commit_another_first(commits):
        if not overtaken:
            overtaken.append(held())
            monkeypatch.setattr(pieces, "PIECE_BYTES", 99)
            assert await applies(store, checkpoint("s", ABSENT, b"b"))
        return await submit(commits)

    monkeypatch.setattr(queue_of(store), "submit", commit_another_first)
    assert not await applies(store, checkpoint("s", ABSENT, b"a"))
    assert (overtaken, held()) == ([["a events", "a rows", "a snapshot"]], [])


async def test_a_commit_whose_pieces_another_has_removed_does_not_apply(store, held, monkeypatch):
    submit, waiting = queue_of(store).submit, []

    async def hold_back(commits):
        waiting.extend(commits)
        return [False]

    monkeypatch.setattr(queue_of(store), "submit", hold_back)
    for token in b"a", b"b":
        await store.commit(checkpoint("s", ABSENT, token))
    assert held() == ["b events", "b rows", "b snapshot"]
    assert [bool(each) for each in await submit(waiting)] == [False, True]
    assert (await store.load("s", 1)).snapshot == b"snapshot-b"


async def test_a_read_starts_again_if_a_checkpoint_removes_its_pieces(store, monkeypatch):
    await store.commit(checkpoint("s", ABSENT, b"a"))
    get = store._get_piece

    async def get_after_a_checkpoint(*place):
        await store.commit(checkpoint("s", b"a", b"b", 2))
        return await get(*place)

    monkeypatch.setattr(store, "_get_piece", get_after_a_checkpoint)
    stored = await store.load("s", 1)
    assert (stored.head.token.strip(), stored.snapshot) == (b"b", b"snapshot-b")


async def test_a_commit_with_a_piece_refused_does_not_apply(store, monkeypatch):
    """As when another worker's lease comes and goes in between."""
    put = store._put_piece

    async def put_all_but_one(commit, place, piece, is_first):
        return (place.what, place.number) != ("snapshot", 2) and await put(
            commit, place, piece, is_first
        )

    monkeypatch.setattr(store, "_put_piece", put_all_but_one)
    assert not await applies(store, checkpoint("s", ABSENT, b"a"))
    assert await store.load("s", 1) is None
