"""Asks a Redis server how it is set up, and judges whether that is safe for Henka's data."""

from henka.store.protocol import StoreError
from henka.store.redis.links import Node

Facts = dict[str, str]  # fields of HELLO, INFO and CONFIG GET, and answers_role

MIN_REDIS_VERSION = 7
_SYNC_SETTINGS = {"appendfsync": "always", "no-appendfsync-on-rewrite": "no"}


async def facts_of(node: Node) -> Facts:
    """Gather what a server tells. An ACL or a provider may deny all but HELLO."""
    hello, info, config, role = await node.send(
        [("HELLO",), ("INFO",), ("CONFIG", "GET", *_SYNC_SETTINGS), ("ROLE",)]
    )
    facts = {"answers_role": "1"} if isinstance(role, list) else {}
    for fields in (each for each in (hello, config) if isinstance(each, list)):
        pairs = zip(fields[::2], fields[1::2], strict=True)
        facts |= {name.decode(): text.decode() for name, text in pairs if isinstance(text, bytes)}
    lines = info.decode().splitlines() if isinstance(info, bytes) else []
    return facts | dict(line.split(":", 1) for line in lines if ":" in line)


def check(facts: Facts, to_read: bool) -> None:
    """Refuse a server that is too old or, unless it is only to be read, that may evict keys."""
    version = facts.get("redis_version") or facts.get("version")
    if version and int(version.split(".")[0]) < MIN_REDIS_VERSION:
        raise StoreError(f"Henka needs Redis {MIN_REDIS_VERSION}, not {version}")
    if facts.get("maxmemory_policy", "").startswith("allkeys") and not to_read:
        raise StoreError("this Redis may evict Henka's keys: set maxmemory-policy noeviction")


def warnings_of(facts: Facts) -> list[str]:
    """List the ways in which a server may lose what it has acknowledged."""
    found = []
    if "aof_enabled" not in facts:
        found.append(
            "Redis denies INFO, so see to it yourself that it has maxmemory-policy noeviction, "
            "appendonly yes and appendfsync always"
        )
    elif facts["aof_enabled"] != "1":
        found.append(
            "Redis loses recent observations and alarms when it restarts: set appendonly yes"
        )
    else:
        found += [
            f"Redis answers before its disk has a write, which a power cut loses: set {name} {safe}"
            for name, safe in _SYNC_SETTINGS.items()
            if facts.get(name, safe) != safe
        ]
    if "answers_role" not in facts:
        found.append(
            "Redis denies ROLE, so Henka takes a minute to notice a replica come or go: allow it"
        )
    return found
