import numpy as np

from henka.store.protocol import (
    EXTENSION,
    PATCH_BYTES,
    TOKEN_BYTES,
    Block,
    Checkpoint,
    Commit,
    Event,
    Extensions,
)


def token_of(short):
    """Tests name tokens by a letter or two."""
    return short and short.ljust(TOKEN_BYTES)


def checkpoint(name, expected, token, end=1, keep_from=0, events=(), long_history=None):
    """Its parts are named after the token. `events` are (alarm id, body), or with a revision."""
    block = Block(end, b"rows-" + token, b"events-" + token)
    raised = [Event(name, id, sum(revision), body) for id, body, *revision in events]
    change = Checkpoint(
        b"config-" + token, b"snapshot-" + token, block, keep_from, raised, long_history
    )
    return Commit(name, token_of(expected), token_of(token), b"status-" + token, change)


def append(name, expected, token):
    return Commit(name, token_of(expected), token_of(token), b"status-" + token, b"rows-" + token)


def patch_of(token):
    return token.rjust(PATCH_BYTES, b"\0")


def extensions(token, *streams):
    """Each stream is its name, its expected token, the bytes that it holds, and its new rows."""
    records = [
        (token_of(known), held, len(rows), patch_of(token)) for _, known, held, rows in streams
    ]
    return Extensions(
        [name for name, *_ in streams],
        token_of(token),
        np.array(records, EXTENSION),
        np.frombuffer(b"".join(rows for *_, rows in streams), np.uint8),
    )


async def feed_bodies(store):
    return [entry.event.body for entry in (await store.read_feed(0, 10_000)).entries]


async def applies(store, commit):
    (applied,) = await store.commit(commit)
    return applied
