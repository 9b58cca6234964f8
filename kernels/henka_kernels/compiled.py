"""How kernels are compiled."""

import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Reordering lets sums vectorise. NaN and infinity keep their meaning: NaN is a missing value.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def kernel(function: F) -> F:
    """Compile into the entry points that call it. Called from Python, it runs as written."""
    register_jitable(**OPTIONS)(function)
    return function


def entry_point(function: F) -> F:
    """Compile for calls from Python: cached on disk, and running without the GIL."""
    # numba names its cache after the function, and sees only the function's own file change.
    sources = sorted(_sources(function.__module__).items())
    function.__qualname__ += "_" + hashlib.sha256(repr(sources).encode()).hexdigest()[:12]
    dispatcher = numba.njit(cache=True, nogil=True, **OPTIONS)(function)
    event.register("numba:compile", _Announcer(dispatcher))  # type: ignore[no-untyped-call]
    return cast(F, dispatcher)


def _sources(module: str) -> dict[str, str]:
    """The text of a module, and of the kernel modules that it imports, directly or not."""
    found, waiting = {}, {module}
    while waiting:
        name = waiting.pop()
        path = Path(__file__).parents[1].joinpath(*name.split(".")).with_suffix(".py")
        found[name] = path.read_text(encoding="utf-8")
        waiting |= set(re.findall(r"^from (henka_kernels\.\S+)", found[name], re.M)) - set(found)
    return found


class _Announcer(event.Listener):
    """Explains the pause when the cache has no compiled version."""

    spoken = False  # once is enough, however many entry points follow

    def __init__(self, dispatcher: object) -> None:
        self._dispatcher = dispatcher

    def on_start(self, event: event.Event) -> None:
        if event.data["dispatcher"] is self._dispatcher and not _Announcer.spoken:
            _Announcer.spoken = True
            logging.getLogger("henka").warning(
                "Henka is compiling its detector for this machine. "
                "This takes some 40 seconds, and happens once."
            )

    def on_end(self, event: event.Event) -> None:
        pass
