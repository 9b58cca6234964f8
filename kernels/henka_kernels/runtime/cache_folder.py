"""Finds numba a folder for its cache where the usual ones are read-only, as in a container."""

import os
import shutil
import stat
import tempfile
from pathlib import Path

import numba
from numba.misc.appdirs import user_cache_dir


def ensure_cache_folder(package: Path) -> None:
    """Point numba, and any child process, at a temporary folder if it could write nowhere else.

    numba does not even read a folder that it cannot write to. So if NUMBA_CACHE_DIR names one, such
    as an image's compiled kernels, the temporary folder starts as a copy.
    """
    given = os.environ.get("NUMBA_CACHE_DIR")
    if given:
        places = [Path(given)]
    else:
        places = [package / "__pycache__", Path(user_cache_dir("numba", False))]  # type: ignore[no-untyped-call]
    if any(map(_is_writable, places)):
        return
    folder = _private_folder()
    for source in Path(given).glob("*/*.nb[ic]") if given else ():
        if not (copy := folder / source.parent.name / source.name).exists():
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(source, partial := copy.with_suffix(f".{os.getpid()}"))
            partial.replace(copy)
    numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = str(folder)  # type: ignore[attr-defined]


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _private_folder() -> Path:
    """Return a lasting temporary folder, or else a new one, that no other user can put code in."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    folder = Path(tempfile.gettempdir(), f"henka-kernels-{user}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    is_private = stat.S_ISDIR(found.st_mode) and found.st_uid == user and not found.st_mode & 0o022
    return folder if is_private else Path(tempfile.mkdtemp(prefix="henka-kernels-"))
