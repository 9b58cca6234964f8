"""Decodes Prometheus remote write 1.0 and 2.0."""

import math
import struct
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, islice
from typing import Any, NamedTuple

import cramjam
import numpy as np
from google.protobuf.message import DecodeError

from henka.collectors import write_scan as scan
from henka.collectors.messages import Histogram, Label, MetricMetadata, TimeSeries
from henka.schema.observations import Rows, row_type
from henka.series.decoded import (
    MAX_BUCKETS,
    MAX_READ_LABELS,
    MAX_SAMPLES,
    STALE,
    BodyError,
    Decoded,
    Integers,
    Kind,
    Layout,
    Series,
    cells_of,
    check_size,
    exponential_cells,
    stale_cells,
)

MESSAGES = "prometheus.WriteRequest", "io.prometheus.write.v2.Request"
ADVICE = "lower max_samples_per_send"
QUICK_SERIES, QUICK_BYTES = 4096, 2**14  # the second of metadata and native histograms
_NOT_SNAPPY = "the body is not in Snappy's block format"
_KINDS: dict[int, Kind] = {1: "counter", 2: "gauge", 6: "gauge", 7: "gauge"}  # by metric type
_CUSTOM_BUCKETS, _HAS_RESET, _IS_GAUGE = -53, 1, 3  # a native histogram's schema, and reset hints


def decompressed_size(body: bytes) -> int:
    try:
        size: int = cramjam.snappy.decompress_raw_len(body)
    except cramjam.DecompressionError:
        raise BodyError(400, _NOT_SNAPPY) from None
    return size


class Scanned(NamedTuple):
    """A message, and the arrays that `write_scan` describes."""

    message: bytes
    is_v2: bool
    series: Integers
    rows: Rows
    spans: Integers

    @property
    def is_quick(self) -> bool:
        """Whether `decoded` takes no more than a millisecond or so."""
        owners, starts, stops = self.spans.T
        slow_bytes = (stops - starts + 16) @ (owners != scan.SYMBOL) if len(owners) else 0
        return len(self.series) <= QUICK_SERIES and slow_bytes <= QUICK_BYTES

    def decoded(self) -> Decoded:
        others = self.spans[self.spans[:, 0] != scan.SYMBOL]
        check_size(ADVICE, len(others))
        keys, histograms, declared, faults, size = self._keys(), [], [], [], 0
        for owner, start, stop in others.tolist():
            try:
                if owner == scan.METADATA:
                    entry = MetricMetadata.FromString(self.message[start:stop])
                    name = entry.metric_family_name.decode(errors="replace")
                    declared.append((name, _KINDS.get(entry.type, "")))
                else:
                    layout, cells = _native(Histogram.FromString(self.message[start:stop]))
                    histograms.append(((keys[owner], layout), cells))
                    check_size(ADVICE, cells=(size := size + len(cells)))
            except DecodeError:
                raise _malformed(self.is_v2) from None
            except ValueError as error:
                faults.append(str(error))
        counts, created = self.series[:, scan.SAMPLES], self.series[:, scan.CREATED]
        if len(others) and not counts.all():  # or a histogram's labels would be judged twice
            keys = [key for key, count in zip(keys, counts.tolist(), strict=True) if count]
            counts, created = counts[counts > 0], created[counts > 0]
        return Decoded(keys, counts, self.rows, created, histograms, declared, faults)

    def _keys(self) -> Sequence[Hashable]:
        series, text = self.series, self.message
        if self.is_v2:
            symbols = np.ascontiguousarray(self.spans[self.spans[:, 0] == scan.SYMBOL, 1:])
            inputs, stops = (np.frombuffer(text, np.uint8), series, symbols), series[:, 0].copy()
            if (size := scan.write_out_labels(*inputs, np.empty(0, np.uint8), stops)) < 0:
                raise BodyError(400, "a label refers to a symbol that the request lacks")
            check_size(ADVICE, key_bytes=size)
            scan.write_out_labels(*inputs, written := np.empty(size, np.uint8), stops)
            text, firsts = written.tobytes(), np.concatenate([[0], stops])[:-1]
        else:  # Too many labels are taken for none, without a look at them.
            firsts = series[:, scan.FIRST]
            stops = np.where(series[:, scan.LABELS] > MAX_READ_LABELS, 0, series[:, scan.STOP])
        return [text[a:b] for a, b in zip(firsts.tolist(), stops.tolist(), strict=True)]


def scanned(body: bytes, is_v2: bool) -> Scanned:
    """Decompress and scan a body whose `decompressed_size` has been found acceptable."""
    try:
        message = bytes(cramjam.snappy.decompress_raw(body))
    except cramjam.DecompressionError:
        raise BodyError(400, _NOT_SNAPPY) from None
    fields = len(message) // 2  # at most
    room, data = min(fields, MAX_SAMPLES), np.frombuffer(message, np.uint8)
    series, cells, spans = (
        np.empty(shape, np.int64) for shape in ((room, 6), (room, 2), (fields, 3))
    )
    count, rows, found = scan.scan_request(data, is_v2, series, cells, spans)
    if count == scan.MALFORMED:
        raise _malformed(is_v2)
    if count == scan.TOO_MANY:
        check_size(ADVICE, MAX_SAMPLES + 1)
    return Scanned(
        message, is_v2, series[:count], cells[:rows].view(row_type(1))[:, 0], spans[:found]
    )


def describe_v1(key: bytes | tuple[bytes, Layout]) -> Series | None:
    encoded, layout = key if isinstance(key, tuple) else (key, None)
    try:
        labels = map(Label.FromString, TimeSeries.FromString(encoded).labels)
        return Series.of([(label.name, label.value) for label in labels], "", layout)
    except DecodeError:
        return None


def describe_v2(key: bytes | tuple[bytes, Layout]) -> Series | None:
    encoded, layout = key if isinstance(key, tuple) else (key, None)
    try:
        texts = list(islice(_texts_in(encoded), 2 * MAX_READ_LABELS + 1))
        pairs = list(zip(texts[::2], texts[1::2], strict=True))
    except ValueError:
        return None
    return Series.of(pairs, _KINDS.get(encoded[0], ""), layout)


def _texts_in(key: bytes) -> Iterator[str]:
    end = 1
    while end < len(key):
        start = end + 4
        end = start + int.from_bytes(key[end:start], "little")
        yield key[start:end].decode()


def _native(histogram: Any) -> tuple[Layout, Rows]:
    """Read a native histogram. One that is a gauge gives its present quantiles, and no rate."""
    time, is_custom = scan.to_micros(histogram.timestamp), histogram.schema == _CUSTOM_BUCKETS
    layout = Layout(is_delta=histogram.reset_hint == _IS_GAUGE, is_exponential=not is_custom)
    if struct.pack("d", histogram.sum) == struct.pack("d", STALE):
        return layout, stale_cells(time)
    start = time if histogram.reset_hint == _HAS_RESET else 0
    above = _buckets(histogram.positive_spans, histogram.positive_deltas, histogram.positive_counts)
    if is_custom:
        bounds = [*histogram.custom_values[:MAX_BUCKETS], math.inf]
        totals = accumulate(above.get(i, 0.0) for i in range(len(bounds)))
        return layout, cells_of(time, start, bounds, list(totals))
    below = _buckets(histogram.negative_spans, histogram.negative_deltas, histogram.negative_counts)
    zero = histogram.zero_threshold, histogram.zero_count_int + histogram.zero_count_float
    cells = exponential_cells(time, start, histogram.schema, zero, below.items(), above.items())
    return layout, cells


def _buckets(spans: Any, deltas: Any, counts: Any) -> dict[int, float]:
    """Give the count of each bucket that spans place, by its index."""
    size = len(deltas) or len(counts)
    if max(size, len(spans)) > MAX_BUCKETS or sum(each.length for each in spans) != size:
        raise ValueError(f"a histogram's spans must place its buckets, up to {MAX_BUCKETS:,}")
    indices: list[int] = []
    end = 0
    for span in spans:
        end += span.offset + span.length
        indices += range(end - span.length, end)
    return dict(zip(indices, accumulate(deltas) if deltas else counts, strict=True))


def _malformed(is_v2: bool) -> BodyError:
    return BodyError(400, f"the body is not a {MESSAGES[is_v2]}")
