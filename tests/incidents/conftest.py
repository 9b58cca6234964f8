from tests.store.conftest import open_store, store  # noqa: F401
