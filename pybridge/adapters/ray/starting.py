"""Starts Ray so that it talks to nothing beyond this machine, which its own defaults do not ensure."""

from __future__ import annotations

import os
from typing import Any
from unittest import mock

import ray

# This keeps Ray's processes on loopback, on Linux too, despite its name. Otherwise they find their address by
# connecting to a public one, and listen on every interface.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def start(address: str | None = None, **options: Any) -> None:
    """Connects to the cluster at `address` or in `RAY_ADDRESS`, or else starts Ray on this machine.

    That Ray listens on loopback only, with no dashboard, no usage reports and no requests for cloud metadata.
    `options` are those of `ray.init`. If Ray is running already, nothing is done. `to_ray` calls this.

    >>> import ray
    >>> pb.adapters.ray.start(num_cpus=2)
    >>> ray.util.get_node_ip_address()
    '127.0.0.1'
    """
    if ray.is_initialized():
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if address != "local":
        ray.init(address, **options)
        return
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    resources = {"TPU": 0, **(options.pop("resources", None) or {})}  # Describing a TPU asks the cloud's metadata.
    # The private names have no public switch. If a release of Ray changes one, this fails before anything is started.
    with (
        mock.patch.dict(os.environ, _LOOPBACK),
        # This process read that variable when it imported Ray.
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and reports off, this process would ask cloud metadata addresses where it runs.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", **{**options, "resources": resources, "include_dashboard": False})
