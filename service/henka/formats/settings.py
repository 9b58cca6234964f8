"""Settings as they are stored: a JSON object, which a later release may have written."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from henka.schema.settings import Settings


def decode_settings(stored: Mapping[str, Any]) -> Settings:
    """Read stored settings. An unknown name is passed over, and an unknown value is the default."""
    return _decoded(to_json(stored))


@lru_cache(1024)  # a fleet has few distinct settings, so its streams share them
def _decoded(text: bytes) -> Settings:
    given = {name: value for name, value in from_json(text).items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        unknown = {each["loc"][0] for each in error.errors()}
        return Settings(**{name: value for name, value in given.items() if name not in unknown})
