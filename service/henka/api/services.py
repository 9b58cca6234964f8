"""The objects that a worker's routes share, and its background tasks."""

import asyncio
import secrets
import time

from starlette.requests import HTTPConnection

from henka.api.admission import MAX_REQUESTS
from henka.api.config import Config
from henka.api.connections import drop_stalled_connections
from henka.api.demo import Demo
from henka.api.metrics import CACHED_STREAMS, QUERY_FAILURES, count_report
from henka.api.offload.process import JobProcess
from henka.api.options import Options
from henka.api.tuning import COLLECT_SECONDS, collect_cycles
from henka.collectors.polling import Poller
from henka.collectors.query_api import Page, read_page
from henka.delivery.feed import Feed
from henka.delivery.grouping import Grouping
from henka.delivery.hub import Hub
from henka.delivery.incidents import Incidents
from henka.delivery.leases import RENEW_SECONDS, Leased, Work
from henka.delivery.recent import RecentAlarms
from henka.delivery.roll_call import RollCall
from henka.delivery.silences import Silences
from henka.delivery.upkeep import PeriodicJob
from henka.delivery.webhooks import Webhook
from henka.ingest.compiling import stop_compiling
from henka.ingest.sharing.owners import Owners
from henka.ingest.upgrade import Upgrade
from henka.ingest.writer import Writer
from henka.schema.durations import seconds_in
from henka.series.expiry import expire
from henka.series.receiver import Receiver
from henka.store.protocol import Store
from henka.streams.catalogue import Catalogue

# The pauses between runs of the background tasks.
SWEEP_SECONDS = 1.0
REFRESH_SECONDS = 1.0
TRIM_SECONDS = 60.0
EXPIRY_SECONDS = 3600.0
UPGRADE_RETRY_SECONDS = 2.0  # between attempts to take the lease, while another worker holds it

MAX_QUERIES = 4  # under way at once on one server, of the 20 that Prometheus runs
MAX_REPLAYS = 4  # running or waiting
MAX_LISTINGS = 2  # built at once, since each may take tens of megabytes; the rest wait


class Services:
    def __init__(self, options: Options, store: Store) -> None:
        config = Config.model_validate_json(options.config)
        self.options, self.store = options, store
        self.local_writer = Writer(store, options.limits)
        self.writer = Owners(self.local_writer, store.messenger)
        self.catalogue = Catalogue(store)
        self.feed = Feed(store)
        self.hub = Hub(store, options.heartbeat_seconds)
        sources, route_bytes = {e.source for e in config.queries}, options.limits.cache_bytes // 8
        self.receiver = Receiver(
            config.prometheus, store, self.writer, max(route_bytes, 2**26), sources, count_report
        )
        turns = {each.address: asyncio.Semaphore(MAX_QUERIES) for each in config.queries}
        self.pollers = [
            Poller(
                e,
                store,
                self.receiver,
                self._read_page,
                turns[e.address],
                QUERY_FAILURES.labels(e.name).inc,
            )
            for e in config.queries
        ]
        self.decoder = JobProcess("large bodies", MAX_REQUESTS)
        self.replayer = JobProcess("files and previews", MAX_REPLAYS)
        self.listings = asyncio.Semaphore(MAX_LISTINGS)
        self.incidents, self.silences = Incidents(store), Silences(store)
        self.recent_alarms = RecentAlarms(store)
        group_by = config.incidents.group_by
        roll_call = RollCall(store, self.writer, self.receiver, group_by)
        self._grouping = Grouping(store, roll_call, group_by)
        self.webhooks = [
            Webhook(each, store, self.hub, options.url, group_by) for each in config.webhooks
        ]
        self._idle_seconds = seconds_in(config.prometheus.expire_after)

    async def register(self) -> None:
        """Give each reader of the feed that is new its first cursor, before any request comes."""
        await self._grouping.register()
        await self.receiver.refresh()
        for webhook in self.webhooks:
            await webhook.register()

    def close(self) -> None:
        self.decoder.stop()
        self.replayer.stop()
        stop_compiling()

    def periodic_jobs(self) -> list[PeriodicJob]:
        """List the tasks that each worker repeats in the background."""
        retain, expiry = self.options.retain_alarms_seconds, min(EXPIRY_SECONDS, self._idle_seconds)

        async def trim() -> None:
            await self.store.trim_feed(int((time.time() - retain) * 1e6))

        async def expire_series() -> None:
            if await self.store.lease("series expiry", secrets.token_bytes(16), expiry / 2):
                await expire(self.store, self._idle_seconds)

        async def collect() -> None:
            await collect_cycles(lambda: self.local_writer.is_busy)

        async def count_cached() -> None:
            CACHED_STREAMS.set(len(self.local_writer.cache))

        def leased(what: str, name: str, work: Work) -> PeriodicJob:
            return PeriodicJob(what, Leased(self.store, name, work).serve, RENEW_SECONDS / 2)

        return [
            PeriodicJob("share streams with other workers", self.writer.peers.take_part, 0),
            PeriodicJob("count the cached streams", count_cached, 1.0),
            PeriodicJob("follow the feed", self.hub.follow, 0),
            PeriodicJob("drop stalled connections", drop_stalled_connections, 1.0),
            PeriodicJob("collect cycles", collect, 0, delay=COLLECT_SECONDS),
            PeriodicJob("sweep for alarms", self.store.sweep, SWEEP_SECONDS),
            PeriodicJob("learn the kinds of metrics", self.receiver.refresh, REFRESH_SECONDS),
            PeriodicJob("trim the feed", trim, min(TRIM_SECONDS, retain)),
            PeriodicJob(
                "convert old streams",
                Upgrade(self.store, self.writer).resume,
                UPGRADE_RETRY_SECONDS,
            ),
            # Delay the first run: after a long downtime every series looks idle, until Prometheus
            # has been able to write again.
            PeriodicJob("expire series", expire_series, expiry, delay=expiry),
            *(
                [PeriodicJob("feed the demo", Demo(self.writer, self.incidents).feed, 0.5)]
                if self.options.demo
                else []
            ),
            *(leased(f"serve webhook {w.name}", w.key, w.run) for w in self.webhooks),
            *(leased(f"poll the {each.key}", each.key, each.run) for each in self.pollers),
            leased("group alarms", "incident grouping", self._grouping.run),
        ]

    async def _read_page(self, body: bytes, after: int, end: int, step: int) -> Page:
        return next(await self.decoder.run_if_large(len(body), read_page, body, after, end, step))


def services(connection: HTTPConnection) -> Services:
    """Return the services of the worker that handles this request or WebSocket."""
    found: Services = connection.scope["state"]["services"]
    return found
