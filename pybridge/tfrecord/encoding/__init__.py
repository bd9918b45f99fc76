"""From elements to records' bytes."""
