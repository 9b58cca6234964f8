"""Remembers where each series' samples go, so that its labels are decoded only once."""

from collections.abc import Callable
from dataclasses import dataclass

from henka.ingest.appends import NOBODY, key_of_defaults
from henka.series.rules import Rules, Target

ROUTE_BYTES = 250  # about what a route takes beside its texts


@dataclass(frozen=True, slots=True)
class Route:
    """Where one series goes: to a stream of its own, to joins, or nowhere."""

    key: bytes  # its labels, as its protocol encodes them
    stream: str = ""
    defaults: int = NOBODY  # the `key_of_defaults` of the settings that the rules give it
    joins: tuple[Target, ...] = ()

    @property
    def streams(self) -> list[str]:
        return [self.stream] if self.stream else [each.stream for each in self.joins]

    @property
    def series(self) -> str:
        """The name of a series that goes somewhere."""
        return self.stream or self.joins[0].series


INVALID = Route(b"")  # the route of any series with invalid labels


class Routes:
    """A cache of routes by key, which is emptied when it outgrows `limit_bytes`.

    `decode` reads the labels in a key, or gives None if they are invalid.
    """

    def __init__(
        self, rules: Rules, decode: Callable[[bytes], dict[str, str] | None], limit_bytes: int
    ) -> None:
        self._rules, self._decode, self._limit, self._bytes = rules, decode, limit_bytes, 0
        self._routes: dict[bytes, Route] = {}
        self.known = self._routes.get

    def find(self, key: bytes) -> Route:
        if route := self.known(key):
            return route
        if not (labels := self._decode(key)):
            return INVALID
        targets = self._rules.targets(labels)
        if targets and not targets[0].join:
            route = Route(key, targets[0].stream, key_of_defaults(targets[0].defaults))
        else:
            route = Route(key, joins=tuple(targets))
        size = ROUTE_BYTES + len(key) + len(route.stream) + len(route.joins) * (len(key) + 1000)
        if self._bytes + size > self._limit:
            self._routes.clear()
            self._bytes = 0
        self._routes[key], self._bytes = route, self._bytes + size
        return route

    def target_of(self, route: Route) -> Target:
        """Work out the whole target of a series that has its own stream, which is seldom needed."""
        return self._rules.targets(self._decode(route.key) or {})[0]
