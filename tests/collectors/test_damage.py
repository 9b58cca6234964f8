"""No body makes a decoder or the path behind it fail, or take time out of proportion."""

import json
import math
from random import Random

import pytest
from cramjam import snappy
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from henka.collectors import lines, otlp, remote_write
from henka.collectors.protobuf_json import json_reader
from henka.series.decoded import BodyError
from tests.collectors.latencies import classic, latencies
from tests.collectors.test_otlp import START, gauge, point, request_of
from tests.collectors.test_remote_write_2 import native
from tests.remote_write import GAUGE, body_of, request_v2
from tests.robustness.caps import run_capped
from tests.robustness.mutations import damaged, stretched

SERIES = classic("m", latencies(2), [START, START + 15], [0.1, float("inf")], job="é")
V2_REQUEST = request_v2(SERIES[-1:])
V2_REQUEST.timeseries[0].histograms.extend(native(latencies(2), [START, START + 15], schema=0))
OWN = [{"key": "a", "value": {"arrayValue": {"values": [{"intValue": 1}]}}}]
EXPORT = request_of(
    gauge("g", point(0, asDouble=1.5, attributes=OWN)),
    *(
        {
            "name": form,
            form: {
                "aggregationTemporality": 1 + (form < "h"),
                "dataPoints": [point(t, **e) for t in (0, 1)],
            },
        }
        for form, e in {
            "sum": {"asInt": 3, "startTimeUnixNano": 5},
            "histogram": {"explicitBounds": [1], "bucketCounts": [1, 2]},
            "exponentialHistogram": {
                "scale": 2,
                "zeroThreshold": 0.5,
                "positive": {"offset": -3, "bucketCounts": [1, 2]},
            },
        }.items()
    ),
    service_name="s",
)
LINES = '# note\nm\\ x,a=b\\,c f=1.5,n=2i,s="x \\" y",ok=t 1700000000000000000\n'


def remotely(is_v2):
    return lambda body: remote_write.scanned(bytes(snappy.compress_raw(body)), is_v2).decoded()


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("valid", "decode", "describe"),
    [
        (
            snappy.decompress_raw(body_of(SERIES, [("m", GAUGE)])),
            remotely(False),
            remote_write.describe_v1,
        ),
        (V2_REQUEST.SerializeToString(), remotely(True), remote_write.describe_v2),
        (
            json_format.ParseDict(EXPORT, ExportMetricsServiceRequest()).SerializeToString(),
            lambda body: next(otlp.decode_metrics(body, False)),
            otlp.describe,
        ),
        (
            json.dumps(EXPORT).encode(),
            lambda body: next(otlp.decode_metrics(body, True)),
            otlp.describe,
        ),
        (LINES.encode(), lambda body: next(lines.decode_lines(body, "b", "ns")), lines.describe),
    ],
    ids=["remote write", "remote write 2", "otlp", "otlp as json", "lines"],
)
async def test_a_damaged_body_is_read_or_refused(bench, valid, decode, describe):
    outcomes = set()
    for seed in range(600):
        random, body = Random(seed), bytearray(valid)
        for _ in range(random.randint(1, 3)):
            body[random.randrange(len(body))] = random.choice(
                [random.randrange(256), random.choice(body)]
            )
        try:
            report = await bench.receiver.receive(decode(bytes(body)), describe)
            outcomes.add("in part" if report.refusals else "whole")
        except BodyError as error:
            assert error.status == 400  # noqa: PT017
    await bench.wait(100)
    assert (outcomes, bench.skipped("fault")) == ({"whole", "in part"}, 0)


def read_stretched_lines():
    for seed in range(400):
        random = Random(seed)
        body = stretched(random, damaged(random, LINES), 60_000).encode()
        for key in next(lines.decode_lines(body, "", "ns")).keys[:9]:
            lines.describe(key)


def test_long_lines_take_time_in_proportion():
    run_capped(read_stretched_lines, more_mib=200, seconds=40)


@pytest.mark.parametrize("as_declared", [False, True])
def test_json_gives_the_message_that_the_protobuf_library_reads(as_declared):
    wanted = json_format.ParseDict(EXPORT, ExportMetricsServiceRequest())
    own = (
        wanted.resource_metrics[0]
        .scope_metrics[0]
        .metrics[0]
        .gauge.data_points.add(as_double=-math.inf)
    )
    own.attributes.add(key="é", value={"bytes_value": bytes(range(256))})
    own.attributes.add(value={"kvlist_value": {"values": [{"value": {"bool_value": False}}]}})
    text = json_format.MessageToJson(wanted, preserving_proto_field_name=as_declared)
    assert json_reader(ExportMetricsServiceRequest)(text.encode()) == wanted
