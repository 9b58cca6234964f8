"""What every store must do."""

import asyncio

from henka.store.protocol import (
    ABSENT,
    FEED_PAGE_BYTES,
    Block,
    Entry,
    Event,
    FeedPage,
    Head,
    Stored,
)
from henka.store.redis import keys
from tests.store.commits import (
    append,
    applies,
    checkpoint,
    extensions,
    feed_bodies,
    patch_of,
    token_of,
)

FAR = 10**16


async def test_an_unknown_stream_is_absent(store):
    assert await store.head("s") is None
    assert await store.load("s", 10) is None
    assert await store.retained("s", 0, 10) is None
    assert not await store.delete("s")
    assert not await applies(store, append("s", b"a", b"b"))


async def test_a_commit_with_the_wrong_token_applies_nothing(store):
    assert await applies(store, checkpoint("s", ABSENT, b"a"))
    before = await store.load("s", 10)
    for expected in (ABSENT, b"x"):
        assert not await applies(store, checkpoint("s", expected, b"b", 2, events=[("1", b"{}")]))
        assert not await applies(store, append("s", expected, b"b"))
    assert await store.load("s", 10) == before
    assert await feed_bodies(store) == []


async def test_a_load_gives_the_snapshot_and_the_rows_since(store):
    binary = bytes(range(256))
    await store.commit(checkpoint("s", ABSENT, b"a"))
    assert await applies(store, append("s", b"a", b"b")._replace(change=binary))
    assert await store.extend(extensions(b"c", ("s", b"b", 256, binary))) == []
    assert await store.extend(extensions(b"d", ("s", b"c", 512, b"\0more"))) == []
    head = Head("s", token_of(b"d"), b"config-a", b"status-b" + patch_of(b"d"))
    blocks, rows = [Block(1, b"rows-a", b"events-a")], 2 * binary + b"\0more"
    assert await store.load("s", 10) == Stored(head, b"snapshot-a", blocks, [rows])
    assert await store.heads("", "", 9) == [head]

    assert await applies(store, append("s", b"d", b"e"))
    after = await store.retained("s", 0, 10)
    assert (after.head.status, after.journal) == (b"status-e", [rows + b"rows-e"])
    assert await applies(store, checkpoint("s", b"e", b"f", 4))
    after = await store.load("s", 10)
    assert (after.snapshot, after.journal, after.head.config) == (b"snapshot-f", [], b"config-f")


async def test_extensions_apply_or_are_refused_each_by_itself(store):
    names = [f"s{i}" for i in range(300)]
    await store.commit(*(checkpoint(name, ABSENT, b"a") for name in names[1:]))
    await store.delete("s1")
    await store.lease("s2", token_of(b"b"), 60)
    given = [(n, b"a" if i % 7 else b"x", 0, n.encode() * i) for i, n in enumerate(names)]
    refused = sorted([1, 2, *range(0, 300, 7)])
    assert list(await store.extend(extensions(b"b", *given))) == refused
    for i, (name, _, _, rows) in list(enumerate(given))[2:]:
        stored = await store.load(name, 1)
        wanted = (token_of(b"a"), []) if i in refused else (token_of(b"b"), [rows])
        assert (stored.head.token, stored.journal) == wanted
    assert await store.count_streams() == 298
    assert not await applies(store, append("s3", b"a", b"c"))
    assert not await store.delete("s3", token_of(b"a"))
    assert await applies(store, append("s2", b"a", b"b"))
    assert await store.extend(extensions(b"c", ("s2", b"b", 6, b"more"))) == []


async def test_a_long_history_stays_until_a_checkpoint_replaces_it_or_the_stream_goes(store):
    token, seen = ABSENT, []
    for end, long_history in enumerate([None, b"one", None, b"", b"two"], start=1):
        commit = checkpoint("s", token, token := b"%d" % end, end, long_history=long_history)
        assert await applies(store, commit)
        seen.append((await store.load("s", 1)).long_history)
    assert seen == [b"", b"one", b"one", b"", b"two"]
    await store.delete("s")
    await store.commit(checkpoint("s", ABSENT, b"a"))
    assert (await store.load("s", 1)).long_history == b""


async def test_blocks_cover_the_range_asked_for_and_old_ones_go(store):
    token = ABSENT
    for end in range(10, 101, 10):
        assert await applies(store, checkpoint("s", token, token := b"%d" % end, end, end - 70))

    def ends(stored):
        return [block.end for block in stored.blocks]

    assert ends(await store.retained("s", 0, 1000)) == list(range(40, 101, 10))
    assert ends(await store.retained("s", 59, 10)) == [60, 70]
    assert ends(await store.retained("s", 0, 10)) == [40, 50]
    assert ends(await store.retained("s", 100, 10)) == []
    assert ends(await store.load("s", 21)) == [80, 90, 100]


async def test_of_racing_commits_exactly_one_wins(store, open_store, location):
    stores = [store, await open_store(location)] * 10
    commits = [checkpoint("s", ABSENT, b"%d" % i, events=[(str(i), b"%d" % i)]) for i in range(20)]
    won = await asyncio.gather(*(applies(s, c) for s, c in zip(stores, commits, strict=True)))
    assert sum(won) == 1
    assert (
        await feed_bodies(store)
        == [(await store.head("s")).token.strip()]
        == [b"%d" % won.index(True)]
    )


async def test_a_lease_keeps_others_out_until_its_commit_or_its_end(store):
    await applies(store, checkpoint("s", ABSENT, b"a"))
    assert await store.lease("s", token_of(b"b"), 60)
    assert await store.lease("s", token_of(b"b"), 60)
    assert not await store.lease("s", b"x", 60)
    assert not await applies(store, append("s", b"a", b"x"))
    assert await applies(store, append("s", b"a", b"b"))
    assert await store.lease("s", b"dead", 0.05)
    async with asyncio.timeout(10):
        while not await applies(store, append("s", b"b", b"c")):
            pass


async def test_streams_are_listed_by_name_and_prefix(store):
    names = ["A", "a", "a-1", "a.b", "a:2", "a_z", "ab", "b", *(f"n{i:03}" for i in range(150))]
    await asyncio.gather(*(store.commit(checkpoint(name, ABSENT, b"t")) for name in names))

    async def listed(*arguments):
        return [head.name for head in await store.heads(*arguments)]

    assert await store.count_streams() == len(names)
    assert await listed("", "", 1000) == names
    assert await listed("a", "", 1000) == names[1:7]
    assert await listed("a", "a", 2) == names[2:4]
    assert await listed("", "n099", 3) == ["n100", "n101", "n102"]
    assert await listed("a", "z", 5) == []


async def test_delete_removes_all_but_the_alarms(store):
    await applies(store, checkpoint("s", ABSENT, b"a", 9, events=[("1", b"kept")]))
    await applies(store, append("s", b"a", b"b"))
    assert await store.delete("s")
    assert await store.heads("", "", 10) == []
    assert not await applies(store, append("s", b"b", b"c"))
    assert await applies(store, checkpoint("s", ABSENT, b"d", 2))
    again = await store.retained("s", 0, 100)
    assert ([block.end for block in again.blocks], again.journal) == ([2], [])
    assert await store.alarm("1") == Event("s", "1", 0, b"kept")


async def test_the_feed_has_every_event_in_order_and_the_list_each_alarm_once(store):
    await applies(store, checkpoint("s", ABSENT, b"a", events=[("1", b"one"), ("2", b"two")]))
    await applies(store, checkpoint("s.t", ABSENT, b"a", events=[("3", b"three")]))
    await applies(store, checkpoint("s", b"a", b"b", 2, events=[("1", b"one again", 1)]))
    page = await store.read_feed(0, 10)
    positions = [entry.position for entry in page.entries]
    assert await feed_bodies(store) == [b"one", b"two", b"three", b"one again"]
    assert positions == sorted(set(positions))
    assert (page.trimmed, page.newest) == (0, positions[-1])
    assert (await store.read_feed(positions[0], 2)).entries == page.entries[1:3]

    async def listed(*arguments):
        return [entry.event.body for entry in await store.alarms(*arguments)]

    assert await listed(None, FAR, 10) == [b"three", b"two", b"one again"]
    assert await listed("s", FAR, 10) == [b"two", b"one again"]
    assert await listed(None, positions[2], 1) == [b"two"]
    assert await store.alarm("nope") is None

    await store.trim_feed(positions[2])
    assert await feed_bodies(store) == [b"three", b"one again"]
    assert (await store.read_feed(0, 0)).trimmed == positions[1]
    assert await listed(None, FAR, 10) == [b"three"]
    assert await store.alarm("2") is None


async def test_thousands_of_events_in_one_commit_all_arrive_and_all_expire(store):
    events = [(str(i), b"%d" % i) for i in range(5000)]
    assert await applies(store, checkpoint("s", ABSENT, b"a", events=events))
    assert await feed_bodies(store) == [body for _, body in events]
    await store.trim_feed(FAR // 2)
    assert await feed_bodies(store) == await store.alarms(None, FAR, 10) == []


async def test_a_waiter_wakes_for_another_process_and_otherwise_times_out(
    store, open_store, location
):
    await store.read_feed(0, 1, 0.01)
    waiter = asyncio.create_task(store.read_feed(0, 1, 3))
    other = await open_store(location)
    assert not waiter.done()
    await other.commit(checkpoint("s", ABSENT, b"a", events=[("1", b"{}")]))
    assert (await waiter).entries[0].event.alarm_id == "1"
    assert (await other.read_feed(0, 1)).epoch == (await store.read_feed(0, 1)).epoch


async def test_commits_sent_together_succeed_or_fail_each_by_itself(store):
    names = [f"s{i}" for i in range(300)]
    assert all(await store.commit(*(checkpoint(name, ABSENT, b"a") for name in names)))
    kinds = [append, append, lambda *given: checkpoint(*given, end=2)]
    commits = [kinds[i % 3](name, b"a" if i % 7 else b"x", b"b") for i, name in enumerate(names)]
    wanted = [bool(i % 7) for i in range(300)]
    assert list(await store.commit(*commits)) == wanted
    assert [(await store.head(name)).token == token_of(b"b") for name in names] == wanted


async def test_a_vacancy_is_the_same_for_all_and_ends_with_a_deletion(store, open_store, location):
    vacancy = await store.vacancy("s")
    assert await (await open_store(location)).vacancy("s") == vacancy
    assert await applies(store, checkpoint("s", vacancy, b"a"))
    assert not await applies(store, checkpoint("s", vacancy, b"b", 2))
    assert not await store.delete("s", b"b")
    assert await store.delete("s", token_of(b"a"))
    assert not await applies(store, checkpoint("s", vacancy, b"b"))
    assert await applies(store, checkpoint("s", await store.vacancy("s"), b"b"))


async def test_a_revision_that_the_feed_has_reached_is_left_out(store):
    first = [("1", b"zero"), ("1", b"one", 1)]
    await store.commit(checkpoint("s", ABSENT, b"a", events=first))
    await store.commit(checkpoint("s", b"a", b"b", 2, events=[*first, ("1", b"two", 2)]))
    assert await feed_bodies(store) == [b"zero", b"one", b"two"]


async def test_a_restored_feed_keeps_its_cursors_and_takes_each_entry_once(store):
    events = [Event("s", "expired", 1, b"late"), Event("s", "1", 0, b"a"), Event("s", "1", 1, b"b")]
    page = FeedPage("0000abcd", 7, 12, [Entry(10 + i, event) for i, event in enumerate(events)])
    for _ in range(2):
        await store.restore_feed(page)
    assert await store.read_feed(0, 10) == page
    assert await store.alarms(None, FAR, 10) == [Entry(11, events[2])]


async def test_bookmarks_are_set_and_removed(store):
    for name, text in ("a b", "1"), ("c", "2"), ("a b", "3"), ("c", ""):
        await store.set_bookmark(name, text)
    await store.set_bookmark("a b", "4", only_new=True)
    assert await store.bookmarks() == {"a b": "3"}


async def test_a_page_of_large_events_ends_early_and_says_that_it_is_not_the_last(store):
    await store.append([Event("s", str(i), 0, b"x" * (FEED_PAGE_BYTES // 8)) for i in range(12)])
    first = await store.read_feed(0, 1000)
    second = await store.read_feed(first.entries[-1].position, 1000)
    assert [(len(each.entries), each.is_last) for each in (first, second)] == [
        (8, False),
        (4, True),
    ]


async def test_heads_are_in_order_however_unevenly_they_are_spread(store):
    crowded = [name for i in range(3000) if keys.partition_of(name := f"s{i:04}").number == 0]
    names = sorted({*crowded, *(f"s{i:04}" for i in range(0, 3000, 200))})
    await store.commit(*(checkpoint(name, ABSENT, b"a") for name in names))
    for limit in 1, 30, 1000:
        assert [head.name for head in await store.heads("s", names[1], limit)] == names[2:][:limit]


async def test_of_two_appends_that_expect_one_token_only_the_first_applies(store):
    await store.commit(checkpoint("s", ABSENT, b"a"))
    rivals = (applies(store, append("s", b"a", token)) for token in (b"b", b"c"))
    assert await asyncio.gather(*rivals) == [True, False]
    assert (await store.load("s", 0)).journal == [b"rows-b"]
