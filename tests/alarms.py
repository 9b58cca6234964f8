"""Alarms that are written straight into a store's feed, so that a test chooses every field."""

from functools import cache

from henka import Detector
from henka.formats.alarms import encode_alarm
from henka.store.protocol import ABSENT
from tests.series import steps
from tests.store.commits import applies, checkpoint


@cache
def _model():
    return Detector().update(steps(100, 130))[0]


def life(id, *severities, **fields):
    """An alarm and its revisions, which have these severities in turn."""
    shared = {"id": id, "stream": "db.a"} | fields
    return [
        _model().model_copy(
            update=shared | {"revision": i, "severity": severity, "previous_severity": previous}
        )
        for i, (previous, severity) in enumerate(zip((None, *severities), severities, strict=False))
    ]


async def publish(store, *events):
    """Add events of one stream to the feed, and leave no stream behind."""
    name, bodies = events[0].stream, [(e.id, encode_alarm(e), e.revision) for e in events]
    assert await applies(store, checkpoint(name, ABSENT, b"a", events=bodies))
    await store.delete(name)
