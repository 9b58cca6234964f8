"""Tables of hosts' latencies, with things that happen to some of them."""

import numpy as np

import henka

START = 1_767_571_200


class Hosts:
    """Each host has a row a minute, and ten hosts make a rack."""

    def __init__(self, count=40, rows=900, seed=0, job="web"):
        self.values = np.random.default_rng(seed).normal(100, 2, (rows, count)).round(3)
        self.times = START + 60 * np.arange(rows)
        self.names = [f"{job}.h{i}.latency" for i in range(count)]
        self.labels = {
            name: {"job": job, "host": f"h{i}", "rack": f"r{i // 10}"}
            for i, name in enumerate(self.names)
        }

    def rise(self, hosts, start, stop=None, by=48):
        self.values[start:stop, hosts] += by
        return self

    @property
    def columns(self):
        return dict(zip(self.names, self.values.T, strict=True))

    def incidents(self, **settings):
        return henka.detect_each(self.columns, self.times, self.labels, **settings).incidents

    def create(self, client, **settings):
        for name, labels in self.labels.items():
            client.configure(name, labels, **settings)

    def post(self, server, start=0, stop=None, **more):
        times = self.times[start:stop].tolist()
        streams = [
            {"name": name, "values": values[start:stop].tolist(), "timestamps": times, **more}
            for name, values in self.columns.items()
        ]
        assert server.http.post("/v1/observations", json={"streams": streams}).status_code == 200


def row_of(time):
    return (time.timestamp() - START) / 60
