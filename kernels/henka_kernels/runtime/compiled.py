"""The decorators that compile kernels with numba, and the key of their cache on disk."""

import ast
import hashlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from inspect import getfile
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable

from henka_kernels.runtime.cache_folder import ensure_cache_folder

F = TypeVar("F", bound=Callable[..., Any])

# These fast-math flags allow reordering, so that sums vectorise. The flags that assume no NaN or
# infinity are left out, because NaN marks a missing value.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
ROOT = Path(__file__).parents[2]  # the folder that holds the package
ENTRY_POINTS: list[Any] = []  # numba's dispatchers, of this package's modules that are imported
_IMPORT = re.compile(rb"^ *(from [\w.]+ import (?:\([^)]*\)|.*)|import [\w., ]+(?= *#|\r?$))", re.M)
_PYTHON = f"{sys.version_info.major}{sys.version_info.minor}"

ensure_cache_folder(Path(__file__).parents[1])


class _QuickCache(FunctionCache):
    """Loads machine code without first loading numba's compiler, and with it SciPy.

    That would take a fifth of a short command's time. Only the memory manager is needed.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def kernel(function: F) -> F:
    """Let compiled code call a function. Called from Python, it runs uncompiled."""
    register_jitable(**OPTIONS, forceinline=True)(function)  # a call would count references
    return function


def entry_point(function: F) -> F:
    """Compile a function for calls from Python. It is cached on disk, and runs without the GIL.

    numba names a cache entry after the function, and notices a change only in the function's own
    file. So a digest of that module and of all the kernel modules it imports is added to the name.
    """
    function.__qualname__ += "_" + _loaded_digest(function.__module__, getfile(function))
    dispatcher: Any = numba.njit(nogil=True, **OPTIONS)(function)
    if not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        dispatcher._cache = _QuickCache(function)  # type: ignore[no-untyped-call]
    if _file_of(function.__module__, ROOT):
        ENTRY_POINTS.append(dispatcher)
    return cast(F, dispatcher)


def is_cached() -> bool:
    """Tell whether every entry point has some compiled version on disk, without loading any."""
    return all(
        any(Path(each.stats.cache_path).glob(f"*.{each.py_func.__qualname__}-*.py{_PYTHON}*.nbi"))
        for each in ENTRY_POINTS
    )


@cache
def _loaded_digest(module: str, file: str) -> str:
    return source_digest(module, ROOT, Path(file))


def source_digest(module: str, root: Path, file: Path | None = None) -> str:
    """Hash the source of a module and of every kernel module that it imports, directly or not.

    `file` is the module's own, which need be given only if it lies outside the kernels' package.
    """
    texts: dict[str, bytes] = {}
    waiting = {module}
    while waiting:
        name = waiting.pop()
        if path := (name == module and file) or _file_of(name, root):
            texts[name] = path.read_bytes()
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            waiting |= _imported_names(texts[name], package) - texts.keys()
    return hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()[:12]


def _file_of(module: str, root: Path) -> Path | None:
    """Find the source of a module in the kernels' package. Any other name gives None."""
    parts = module.split(".")
    if parts[0] != __name__.partition(".")[0]:
        return None
    stem = os.sep.join([str(root), *parts])  # noqa: PTH118, since pathlib would slow every start
    return next(map(Path, filter(os.path.isfile, (f"{stem}.py", f"{stem}/__init__.py"))), None)


@cache
def _imported_names(source: bytes, package: str) -> frozenset[str]:
    """List every dotted name that the import statements of a module in `package` may load.

    Only those statements are parsed, since parsing it all would slow every start.
    """
    names: set[str] = set()
    for node in ast.parse(b"\n".join(_IMPORT.findall(source))).body:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    return frozenset(names)
