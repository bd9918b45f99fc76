"""Runs Python in a new process, for what cannot share one: a Keras backend, or a running Ray."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Whatever goes wrong in a test, Ray must not start by itself, with its own defaults, or look beyond loopback.
_LOCAL = {
    "RAY_ADDRESS": "local",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}


def environment(**variables):
    return {**os.environ, **_LOCAL, **variables}


def run_python(*arguments, cwd=ROOT, **variables):
    subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment(**variables), check=True, timeout=300)
