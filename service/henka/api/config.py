"""Reads and validates the configuration file, henka.toml."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, model_validator

from henka.collectors.queries import Query
from henka.delivery.endpoints import Endpoint
from henka.incidents.groups import GROUP_BY
from henka.schema.names import MAX_LABELS, LabelName
from henka.series.rules import Rules, Section


class IncidentRules(Section):
    group_by: Annotated[tuple[LabelName, ...], Field(max_length=MAX_LABELS)] = GROUP_BY


class Config(Section):
    incidents: IncidentRules = IncidentRules()
    prometheus: Rules = Rules()
    queries: list[Query] = []  # noqa: RUF012
    webhooks: list[Endpoint] = []  # noqa: RUF012

    @model_validator(mode="after")
    def _check_names(self) -> Any:
        lists: dict[str, Any] = {
            "webhooks": self.webhooks,
            "joins": self.prometheus.join,
            "queries": self.queries,
        }
        for kind, named in lists.items():
            if len({each.name for each in named}) < len(named):
                raise ValueError(f"two {kind} have the same name")
        return self


def read_config(path: Path) -> Config:
    """Read a configuration file, or raise `ValueError`.

    The error never quotes a value, which may be a secret.
    """
    try:
        return Config.model_validate(
            tomllib.loads(path.read_text("utf-8-sig")), context=path.parent
        )
    except OSError as error:
        raise ValueError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        reason = "no such key" if first["type"] == "extra_forbidden" else first["msg"]
        raise ValueError(f"{place}: {reason.removeprefix('Value error, ')}".lstrip(": ")) from None
