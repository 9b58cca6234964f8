"""The decorators that compile kernels with numba, and the key of their cache on disk."""

import ast
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from inspect import getfile
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from henka_kernels.runtime.cache_folder import ensure_cache_folder

F = TypeVar("F", bound=Callable[..., Any])

# These fast-math flags allow reordering, so that sums vectorise. The flags that assume no NaN or
# infinity are left out, because NaN marks a missing value.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
ROOT = Path(__file__).parents[2]  # the folder that holds the package
ENTRY_POINTS: list[Any] = []  # numba's dispatchers, of this package's modules that are imported
_PYTHON = f"{sys.version_info.major}{sys.version_info.minor}"

ensure_cache_folder(Path(__file__).parents[1])


def kernel(function: F) -> F:
    """Let compiled code call a function. Called from Python, it runs uncompiled."""
    register_jitable(**OPTIONS, forceinline=True)(function)  # a call would count references
    return function


def entry_point(function: F) -> F:
    """Compile a function for calls from Python. It is cached on disk, and runs without the GIL.

    numba names a cache entry after the function, and notices a change only in the function's own
    file. So a digest of that module and of all the kernel modules it imports is added to the name.
    """
    function.__qualname__ += "_" + source_digest(function.__module__, ROOT, Path(getfile(function)))
    dispatcher: Any = numba.njit(cache=True, nogil=True, **OPTIONS)(function)
    if _file_of(function.__module__, ROOT):
        ENTRY_POINTS.append(dispatcher)
    return cast(F, dispatcher)


def is_cached() -> bool:
    """Tell whether every entry point has some compiled version on disk, without loading any."""
    return all(
        any(Path(each.stats.cache_path).glob(f"*.{each.py_func.__qualname__}-*.py{_PYTHON}*.nbi"))
        for each in ENTRY_POINTS
    )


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
    places = root.joinpath(*parts).with_suffix(".py"), root.joinpath(*parts, "__init__.py")
    return next(filter(Path.is_file, places), None)


@cache
def _imported_names(source: bytes, package: str) -> frozenset[str]:
    """List every dotted name that the import statements of a module in `package` may load."""
    names: set[str] = set()
    nodes: list[ast.AST] = [ast.parse(source)]
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
        else:  # expressions hold no imports, and walking them would slow every start
            nodes += (part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr))
    return frozenset(names)
