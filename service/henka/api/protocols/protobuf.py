"""The messages of Prometheus remote write 1.0, declared here so that no build needs protoc."""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
# Each field's name, number, type, and whether it repeats.
_MESSAGES: dict[str, list[tuple[str, int, int | str, bool]]] = {
    "WriteRequest": [("timeseries", 1, "TimeSeries", True)],
    "TimeSeries": [
        ("labels", 1, _Field.TYPE_BYTES, True),
        ("samples", 2, "Sample", True),
        ("histograms", 4, _Field.TYPE_BYTES, True),
    ],
    "Label": [("name", 1, _Field.TYPE_STRING, False), ("value", 2, _Field.TYPE_STRING, False)],
    "Sample": [("value", 1, _Field.TYPE_DOUBLE, False), ("timestamp", 2, _Field.TYPE_INT64, False)],
}


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="write.proto", package="henka", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind, repeats in fields:
            label = _Field.LABEL_REPEATED if repeats else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if isinstance(kind, str):
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".henka.{kind}"
            else:
                field.type = kind
    classes: dict[str, Any] = message_factory.GetMessages([file])
    return classes


_CLASSES = _classes()
WriteRequest, TimeSeries, Label = (
    _CLASSES[f"henka.{name}"] for name in ("WriteRequest", "TimeSeries", "Label")
)
