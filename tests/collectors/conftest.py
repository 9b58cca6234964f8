import time

import pytest

from tests.collectors.bench import Bench
from tests.store.conftest import open_store, store  # noqa: F401


@pytest.fixture
async def bench(store, monkeypatch):  # noqa: F811
    found = Bench(store)
    monkeypatch.setattr(time, "time", lambda: found.now)
    return found
