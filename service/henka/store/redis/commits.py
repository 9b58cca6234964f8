"""Sends commits as Lua scripts. Appends to one partition share a call, which is far cheaper."""

from collections import defaultdict
from typing import Any

from henka.store.pieces import count_pieces
from henka.store.protocol import Checkpoint, Commit
from henka.store.redis import keys
from henka.store.redis.connection import Connection, script
from henka.store.redis.feed import fields_of
from henka.store.redis.links import Argument, Command


async def send_commits(redis: Connection, commits: list[Commit]) -> list[Any]:
    """Send commits in one round trip, and return their replies in the same order.

    A reply is 0 if the commit did not apply, and otherwise 1, except that a checkpoint with events
    gives its outbox's last IDs before and after them.
    """
    appends: dict[int, list[int]] = defaultdict(list)
    checkpoints: dict[int, Command] = {}
    for i, commit in enumerate(commits):
        if isinstance(commit.change, bytes):
            appends[keys.partition_of(commit.name).number].append(i)
        else:
            checkpoints[i] = _checkpoint_command(commit, commit.change)
    commands = [
        _append_command(keys.ALL[p], [commits[i] for i in group]) for p, group in appends.items()
    ]
    replies = await redis.pipeline([*commands, *checkpoints.values()], durable=True)
    found = dict(zip(checkpoints, replies[len(commands) :], strict=True))
    for group, applied in zip(appends.values(), replies, strict=False):
        found.update(zip(group, applied, strict=True))
    return [found[i] for i in range(len(commits))]


def _append_command(partition: keys.Partition, commits: list[Commit]) -> Command:
    names: list[str] = []
    arguments: list[Any] = []
    for name, expected, token, status, rows in commits:
        names += partition.head(name), partition.journal(name), partition.lease(name)
        arguments += expected, token, status, rows
    return script("append", names, *arguments)


def _checkpoint_command(commit: Commit, change: Checkpoint) -> Command:
    partition, block = keys.partition_of(commit.name), change.block
    arguments: list[Argument] = [commit.name, commit.expected, commit.token, commit.status]
    arguments += block.rows, change.config, change.snapshot, block.end, block.events
    arguments.append(max(change.keep_from, 0) + 1)
    arguments += int(change.long_history is not None), change.long_history or b""
    arguments += commit.token.hex(), count_pieces(change)
    for event in change.events:
        arguments += fields_of(event)
    return script("checkpoint", [*partition.all_keys(commit.name), partition.outbox], *arguments)
