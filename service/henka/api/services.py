"""What the routes work with."""

from starlette.requests import HTTPConnection

from henka.api.options import Options
from henka.delivery.feed import Feed
from henka.delivery.hub import Hub
from henka.store.protocol import Store
from henka.streams.catalogue import Catalogue
from henka.streams.ingest import Ingest


class Services:
    def __init__(self, options: Options, store: Store) -> None:
        self.options, self.store = options, store
        self.ingest = Ingest(store, options.limits)
        self.catalogue = Catalogue(store)
        self.feed = Feed(store)
        self.hub = Hub(store, options.heartbeat_seconds)


def services(connection: HTTPConnection) -> Services:
    found: Services = connection.scope["state"]["services"]
    return found
