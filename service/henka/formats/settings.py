"""Settings as they are stored: a JSON object, which a later release may have written."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from henka.schema.settings import Settings


def decode_settings(stored: Mapping[str, Any]) -> Settings:
    """Read stored settings. An unknown name is passed over, and an unknown value is the default."""
    given = {name: value for name, value in stored.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        unknown = {each["loc"][0] for each in error.errors()}
        return Settings(**{name: value for name, value in given.items() if name not in unknown})
