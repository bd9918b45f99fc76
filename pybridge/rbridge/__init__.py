"""The Python half of the R package. R calls only the three functions here."""

from pybridge.rbridge.dispatching import connect, dispatch
from pybridge.rbridge.filling import fill

__all__ = ["connect", "dispatch", "fill"]
