"""A fleet whose scrapes go to any replica, and are sent again until they are answered."""

import time
from random import Random

import httpx2
import numpy as np

from henka import Detector
from tests.remote_write import HEADERS, body_of, targets
from tests.series import findings

SERIES, LENGTH, START = 24, 20_000, 1_700_000_000


class Fleet:
    """Half of its series are counters, and each changes every 300 samples or so."""

    def __init__(self, replicas, seed):
        self._replicas, self._random = replicas, Random(seed)
        random = np.random.default_rng(seed)
        levels = random.normal(100, 8, (LENGTH, SERIES))
        levels = np.take_along_axis(levels, (random.random(levels.shape) < 0.003).cumsum(0), 0)
        self._values = (levels + random.normal(size=levels.shape)).round(2)
        self._values[:, ::2] = self._values[:, ::2].cumsum(axis=0)
        self._labels = [
            {"__name__": "load" if i % 2 else "jobs_total", "host": str(i)} for i in range(SERIES)
        ]
        self.count = 0

    def scrape(self, over, enough):
        with httpx2.Client(timeout=60, headers=HEADERS | {"Connection": "close"}) as http:
            while not (over.wait(0.01) or (enough.is_set() and self.count > 200)):
                turns = range(self.count, self.count + self._random.choice([1, 1, 1, 5]))
                body = body_of(
                    (labels, [(START + 15 * turn, self._values[turn, i])])
                    for turn in turns
                    for i, labels in enumerate(self._labels)
                )
                while not (over.is_set() or self._is_taken(http, body)):
                    time.sleep(0.05)
                self.count = turns.stop

    def _is_taken(self, http, body):
        url = self._random.choice(self._replicas).url
        try:
            response = http.post(f"{url}/api/v1/write", content=body)
        except httpx2.TransportError:
            return False
        assert response.status_code in (204, 503), response.text
        return response.status_code == 204 and self._random.random() > 0.03  # or its reply is lost

    def judge(self, server):
        """Each stream has every sample once, and the state and events of an unbroken run."""
        events, times = server.alarm_events(limit=10_000), START + 15 * np.arange(self.count)
        for labels, values in zip(self._labels, self._values[: self.count].T, strict=True):
            (target,) = targets(labels)
            path = f"/v1/streams/{target.stream}"
            detector = Detector(counter=bool(target.suffix), **target.defaults)
            assert server.get(f"{path}/observations")["values"] == values.tolist()[-10_000:]
            serial = findings(detector.update(values, times))
            assert findings(e for e in events if e["stream"] == target.stream) == serial
            assert server.get(f"{path}/model") == detector.model().model_dump()
        assert any(event["stream"].startswith("load") for event in events)
