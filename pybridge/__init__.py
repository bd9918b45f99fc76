"""Padded batches from variable-length, nested data."""

__version__ = "0.1.0"
