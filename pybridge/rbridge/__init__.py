"""The Python half of the R package. R calls only the three functions here."""

from pybridge.rbridge.dispatching import connect, dispatch
from pybridge.rbridge.outbound import fill

__all__ = ["connect", "dispatch", "fill"]
