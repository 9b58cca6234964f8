"""Henka watches streams of numbers, and says when one changed, since when, and what changed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from henka.client.asynchronous import AsyncClient
    from henka.client.blocking import Client
    from henka.client.errors import ServerError, UnavailableError
    from henka.client.uploads import Receipt
    from henka.detection.detector import Detector
    from henka.offline.library import detect, detect_each
    from henka.offline.results import Fleet, Result
    from henka.schema.alarms import Alarm
    from henka.schema.incidents import Incident
    from henka.schema.settings import Settings

__all__ = [
    "Alarm",
    "AsyncClient",
    "Client",
    "Detector",
    "Fleet",
    "Incident",
    "Receipt",
    "Result",
    "ServerError",
    "Settings",
    "UnavailableError",
    "detect",
    "detect_each",
]
__version__ = "0.1.0"

# Imported on first use, so that commands without a detector do not wait for numba.
_MODULES = {
    "Alarm": "schema.alarms",
    "AsyncClient": "client.asynchronous",
    "Client": "client.blocking",
    "Detector": "detection.detector",
    "Fleet": "offline.results",
    "Incident": "schema.incidents",
    "Receipt": "client.uploads",
    "Result": "offline.results",
    "ServerError": "client.errors",
    "Settings": "schema.settings",
    "UnavailableError": "client.errors",
    "detect": "offline.library",
    "detect_each": "offline.library",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'henka' has no attribute {name!r}")
    return getattr(import_module(f"henka.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
