from henka.store.protocol import Block, Checkpoint, Commit, Event


def checkpoint(name, expected, token, end=1, keep_from=0, events=(), long_history=None):
    """Its parts are named after the token. `events` are (alarm id, body), or with a revision."""
    block = Block(end, b"rows-" + token, b"events-" + token)
    raised = [Event(name, id, sum(revision), body) for id, body, *revision in events]
    change = Checkpoint(
        b"config-" + token, b"snapshot-" + token, block, keep_from, raised, long_history
    )
    return Commit(name, expected, token, b"status-" + token, change)


def append(name, expected, token):
    return Commit(name, expected, token, b"status-" + token, b"rows-" + token)


async def feed_bodies(store):
    return [entry.event.body for entry in (await store.read_feed(0, 10_000)).entries]


async def applies(store, commit):
    (applied,) = await store.commit(commit)
    return applied
