"""The stored form of a grouper: a record for each alarm, open incident and group that it holds."""

from collections.abc import Sequence

from pydantic import BaseModel, TypeAdapter

from henka.incidents.cases import Case, Facts
from henka.incidents.grouper import Changes, Grouper
from henka.incidents.groups import Group
from henka.incidents.members import Member
from henka.schema.incidents import Marker

_MARKERS = TypeAdapter(list[Marker])


def changed_records(changes: Changes, grouper: Grouper) -> dict[str, bytes | None]:
    """Encode the state that has changed. None removes a record."""
    parts: dict[str, BaseModel | None] = {}
    parts |= {f"alarm {key}": grouper.members.get(key) for key in changes.members}
    parts |= {f"group {key}": grouper.groups.get(key) for key in changes.groups}
    for key in changes.cases:
        parts[f"case {key}"] = grouper.cases[key].facts if key in grouper.cases else None
    records = {
        key: part.model_dump_json().encode() if part else None for key, part in parts.items()
    }
    return records | ({"markers": _MARKERS.dump_json(grouper.markers)} if changes.markers else {})


def restored(records: dict[str, bytes], group_by: Sequence[str]) -> Grouper:
    """Rebuild a grouper from its records. A later release's new fields are passed over."""
    grouper, cases, members = Grouper(group_by), [], []
    grouper.markers = _MARKERS.validate_json(records.get("markers", b"[]"))
    for key, record in records.items():
        kind, _, name = key.partition(" ")
        if kind == "alarm":
            members.append(Member.model_validate_json(record))
        elif kind == "group":
            grouper.groups[name] = Group.model_validate_json(record)
        elif kind == "case":
            cases.append(Case(Facts.model_validate_json(record)))
    grouper.restore(cases, members)
    return grouper
