"""Builds the calls of the Lua scripts that change streams."""

from henka.store.pieces import count_pieces
from henka.store.protocol import Checkpoint, Commit, Extensions
from henka.store.redis import keys
from henka.store.redis.connection import script
from henka.store.redis.feed import fields_of
from henka.store.redis.links import Argument, Command


def commit_command(commit: Commit) -> Command:
    """Build the command for a commit.

    Its reply is 0 if the commit did not apply, and otherwise 1, except that a checkpoint with
    events gives its outbox's last IDs before and after them.
    """
    name, expected, token, status, change = commit
    if isinstance(change, Checkpoint):
        return _checkpoint_command(commit, change)
    partition = keys.partition_of(name)
    places = partition.head(name), partition.journal(name), partition.lease(name)
    return script("append", places, expected, token, status, change)


def extend_command(extensions: Extensions) -> Command:
    """Build the command for extensions. Its reply lists the positions of those that it refused."""
    names, token, records, rows = extensions
    return script(
        "extend", list(map(keys.journal_of, names)), token, records.tobytes(), rows.tobytes()
    )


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
