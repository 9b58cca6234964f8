import pytest
from hypothesis import settings

from tests.processes import RedisServer, Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--chaos-seeds", type=int, default=1, help="runs of each chaos scenario")


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis(shared_redis):
    """An empty Redis."""
    shared_redis.client.flushall()
    shared_redis.client.script_flush()
    return shared_redis


@pytest.fixture
def own_redis(tmp_path):
    """A Redis that the test may reconfigure or kill."""
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def location(request, tmp_path):
    """The --store value of an empty store, of each kind in turn."""
    if request.param == "redis":
        return request.getfixturevalue("redis").url
    return str(tmp_path / "henka.db")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Two workers on Redis, shared by tests that keep to their own streams."""
    folder = tmp_path_factory.mktemp("server")
    with (
        RedisServer(folder) as redis,
        Server(folder, "--store", redis.url, "--workers", "2", "--heartbeat", "0.3s") as server,
    ):
        yield server


@pytest.fixture
def name(request):
    """A stream name that no other test uses."""
    return f"t{abs(hash(request.node.nodeid))}"
