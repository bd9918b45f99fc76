"""Compares pybridge with its peers. `make bench` runs it all; `python -m benchmarks WORD...` runs some rows."""
