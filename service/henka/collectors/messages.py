"""Declares protobuf messages, so that no build needs protoc: here, those of remote write.

Only the parts that the protobuf library reads are declared. `write_scan` reads the others.
"""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
# Each field's name, number and type. That of a repeated field ends in [].
_MESSAGES = {
    "WriteRequest": [("timeseries", 1, "TimeSeries[]"), ("metadata", 3, "MetricMetadata[]")],
    "TimeSeries": [
        ("labels", 1, "bytes[]"),
        ("samples", 2, "Sample[]"),
        ("histograms", 4, "bytes[]"),
    ],
    "Label": [("name", 1, "string"), ("value", 2, "string")],
    "Sample": [("value", 1, "double"), ("timestamp", 2, "int64")],
    "MetricMetadata": [("type", 1, "int32"), ("metric_family_name", 2, "bytes")],
    "BucketSpan": [("offset", 1, "sint32"), ("length", 2, "uint32")],
    "Histogram": [
        ("sum", 3, "double"),
        ("schema", 4, "sint32"),
        ("zero_threshold", 5, "double"),
        ("zero_count_int", 6, "uint64"),
        ("zero_count_float", 7, "double"),
        ("negative_spans", 8, "BucketSpan[]"),
        ("negative_deltas", 9, "sint64[]"),
        ("negative_counts", 10, "double[]"),
        ("positive_spans", 11, "BucketSpan[]"),
        ("positive_deltas", 12, "sint64[]"),
        ("positive_counts", 13, "double[]"),
        ("reset_hint", 14, "int32"),
        ("timestamp", 15, "int64"),
        ("custom_values", 16, "double[]"),
    ],
}


def message_classes(
    package: str, messages: dict[str, list[tuple[str, int, str]]]
) -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name=package, package=package, syntax="proto3")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field_name, number, declared in fields:
            kind = declared.removesuffix("[]")
            label = _Field.LABEL_OPTIONAL if kind == declared else _Field.LABEL_REPEATED
            field = message.field.add(name=field_name, number=number, label=label)
            if kind in messages:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{package}.{kind}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    classes = message_factory.GetMessages([file])
    return {name: classes[f"{package}.{name}"] for name in messages}


_CLASSES = message_classes("henka", _MESSAGES)
WriteRequest, TimeSeries, Label, MetricMetadata, Histogram = (
    _CLASSES[name]
    for name in ("WriteRequest", "TimeSeries", "Label", "MetricMetadata", "Histogram")
)
