"""From records' bytes to columns."""
