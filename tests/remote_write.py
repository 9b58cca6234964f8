"""Remote-write bodies, as Prometheus makes them."""

import struct

import cramjam

from henka.collectors.messages import Label, WriteRequest, message_classes
from henka.series.decoded import Series
from henka.series.rules import Rules
from henka.series.targets import targets_of

(STALE,) = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000002))
HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
V2_HEADERS = HEADERS | {
    "Content-Type": "application/x-protobuf;proto=io.prometheus.write.v2.Request"
}
COUNTER, GAUGE = 1, 2
V2 = message_classes(
    "v2",
    {
        "Request": [("symbols", 4, "string[]"), ("timeseries", 5, "TimeSeries[]")],
        "TimeSeries": [
            ("labels_refs", 1, "uint32[]"),
            ("samples", 2, "Sample[]"),
            ("histograms", 3, "bytes[]"),
            ("metadata", 5, "Metadata"),
        ],
        "Sample": [("value", 1, "double"), ("timestamp", 2, "int64")],
        "Metadata": [("type", 1, "int32"), ("help_ref", 3, "uint32")],
    },
)


def targets(labels, **rules):
    return targets_of(Rules(**rules), Series(labels))


def packed(labels):
    return [Label(name=name, value=text).SerializeToString() for name, text in labels.items()]


def compressed(message):
    return bytes(cramjam.snappy.compress_raw(message.SerializeToString()))


def body_of(series, metadata=()):
    """Each series is its labels, and pairs of Unix seconds and a value."""
    message = WriteRequest(
        metadata=[{"metric_family_name": n.encode(), "type": t} for n, t in metadata]
    )
    for labels, samples in series:
        for seconds, value in samples:  # Prometheus gives each sample an entry of its own
            entry = message.timeseries.add(labels=packed(labels))
            entry.samples.add(value=value, timestamp=round(1000 * seconds))
    return compressed(message)


def request_v2(series):
    request, symbols = V2["Request"](), {"": 0}
    for labels, samples in series:
        texts = [text for pair in sorted(labels.items()) for text in pair]
        request.timeseries.add(
            labels_refs=[symbols.setdefault(text, len(symbols)) for text in texts],
            samples=[{"value": value, "timestamp": round(1000 * at)} for at, value in samples],
        )
    request.symbols.extend(symbols)
    return request


def write(server, *series, metadata=(), **params):
    body = body_of(series, metadata)
    return server.http.post("/api/v1/write", content=body, headers=HEADERS, params=params)
