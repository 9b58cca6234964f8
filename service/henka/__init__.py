"""Henka watches streams of numbers, and says when one changed, since when, and what changed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from henka.client.asynchronous import AsyncClient
    from henka.client.blocking import Client
    from henka.client.errors import ServerError, UnavailableError
    from henka.client.parcels import Receipt
    from henka.streams.alarms import Alarm
    from henka.streams.detect import Result, detect
    from henka.streams.detector import Detector
    from henka.streams.settings import Settings

__all__ = [
    "Alarm",
    "AsyncClient",
    "Client",
    "Detector",
    "Receipt",
    "Result",
    "ServerError",
    "Settings",
    "UnavailableError",
    "detect",
]
__version__ = "0.1.0"

# Imported on first use, so that commands without a detector do not wait for numba.
_MODULES = {
    "Alarm": "streams.alarms",
    "AsyncClient": "client.asynchronous",
    "Client": "client.blocking",
    "Detector": "streams.detector",
    "Receipt": "client.parcels",
    "Result": "streams.detect",
    "ServerError": "client.errors",
    "Settings": "streams.settings",
    "UnavailableError": "client.errors",
    "detect": "streams.detect",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'henka' has no attribute {name!r}")
    return getattr(import_module(f"henka.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
