"""Remote-write bodies, as Prometheus makes them."""

import struct

import cramjam

from henka.api.protocols.protobuf import Label, WriteRequest

(STALE,) = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000002))
HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}


def packed(labels):
    return [Label(name=name, value=text).SerializeToString() for name, text in labels.items()]


def compressed(message):
    return bytes(cramjam.snappy.compress_raw(message.SerializeToString()))


def body_of(series):
    """Each series is its labels, and pairs of Unix seconds and a value."""
    message = WriteRequest()
    for labels, samples in series:
        for seconds, value in samples:  # Prometheus gives each sample an entry of its own
            entry = message.timeseries.add(labels=packed(labels))
            entry.samples.add(value=value, timestamp=round(1000 * seconds))
    return compressed(message)


def write(server, *series, **params):
    body = body_of(series)
    return server.http.post("/api/v1/write", content=body, headers=HEADERS, params=params)
