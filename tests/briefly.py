"""Runs a henka command that never ends until it has started, and then stops it."""

import subprocess
import sys

from tests.processes import HENKA

with subprocess.Popen([*HENKA, *sys.argv[1:]], stderr=subprocess.PIPE, text=True) as process:
    for line in process.stderr:
        print(line, end="", file=sys.stderr)
        if "Uvicorn running" in line or line.startswith("Watching"):
            process.terminate()
            process.communicate()
            sys.exit(0)
sys.exit(1)
