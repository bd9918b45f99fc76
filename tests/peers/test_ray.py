import os

import pytest
import ray

from pybridge.adapters.ray import start
from tests.peers.processes import run_python


@pytest.fixture
def calls(monkeypatch):
    """Stands in for `ray.init`, and notes what it would have found."""
    calls = []

    def init(address, **options):
        api_server = ray._private.node.Node.start_api_server
        calls.append(
            {
                "address": address,
                "options": options,
                "may leave loopback": ray._private.ray_constants.ENABLE_RAY_CLUSTER,
                "environment": {name: value for name, value in os.environ.items() if name.startswith("RAY_")},
                "starts the API server": getattr(api_server, "__name__", None) == "start_api_server",
            }
        )

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(os, "environ", {})
    return calls


def test_the_embedded_start_switches_off_all_that_leaves_the_machine(calls):
    start(num_cpus=1)
    assert calls == [
        {
            "address": "local",
            "options": {"num_cpus": 1, "resources": {"TPU": 0}, "include_dashboard": False},
            "may leave loopback": False,
            "environment": {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"},
            "starts the API server": False,
        }
    ]


def test_an_address_is_handed_to_ray(calls):
    start("127.0.0.1:1", namespace="ours")
    os.environ["RAY_ADDRESS"] = "127.0.0.1:2"
    start()
    assert [(call["address"], call["options"]) for call in calls] == [
        ("127.0.0.1:1", {"namespace": "ours"}),
        ("127.0.0.1:2", {}),
    ]


def test_on_local_ray():
    run_python("-m", "pytest", "-q", "tests/peers/ray_checks.py")
