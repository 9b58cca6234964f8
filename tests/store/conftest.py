import pytest

from henka.store.location import store_at


@pytest.fixture
async def open_store():
    """Opens stores, as separate workers would, and closes them afterwards."""
    stores = []

    async def open_at(location):
        stores.append(store_at(location))
        await stores[-1].open()
        return stores[-1]

    yield open_at
    for store in stores:
        await store.close()


@pytest.fixture
async def store(open_store, location):
    return await open_store(location)
