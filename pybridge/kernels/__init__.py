"""The compiled loops. Import these modules inside the function that needs one: numba is slow to load."""
