"""`Dataset`, its sources and its stages. `api/` holds the public methods; the other modules hold what they run."""

from pybridge.dataset.api import Dataset
from pybridge.dataset.api.base import AUTOTUNE
from pybridge.dataset.iterator import Iterator
from pybridge.dataset.reducing import Reducer
from pybridge.dataset.stage import INFINITE, UNKNOWN

__all__ = ["AUTOTUNE", "INFINITE", "UNKNOWN", "Dataset", "Iterator", "Reducer"]
