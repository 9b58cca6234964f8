"""Runs code under the system's limits on memory and processor time."""

import resource
import subprocess
import sys
from pathlib import Path

from tests.processes import memory_mib


def cap_memory(pid, more_mib):
    """Let a process, and each that it starts, allocate only so much more than it has now."""
    limit = int(memory_mib(pid, "VmData") + more_mib) << 20
    resource.prlimit(pid, resource.RLIMIT_DATA, (limit, limit))


def run_capped(function, more_mib, seconds):
    """Call a module's function in another process, which is capped once it has imported that."""
    program = f"""if True:
        import os, resource, time
        from {function.__module__} import {function.__name__} as function
        from tests.robustness.caps import cap_memory
        cap_memory(os.getpid(), {more_mib})
        resource.setrlimit(resource.RLIMIT_CPU, [int(time.process_time()) + {seconds}] * 2)
        function()"""
    root = Path(__file__).parents[2]
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=root)
    assert run.returncode == 0, (run.returncode, run.stdout[-300:], run.stderr[-3000:])
