"""Ray Data: run a pipeline over many files as Ray tasks, and pad at the consumers."""

from pybridge.adapters.extras import require

require("ray", "ray", '"ray[data]"')
require("pyarrow", "ray", '"ray[data]"')

from pybridge.adapters.ray.rows import from_ray, to_ray  # noqa: E402
from pybridge.adapters.ray.starting import start  # noqa: E402

__all__ = ["from_ray", "start", "to_ray"]
