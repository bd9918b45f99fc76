"""The field names that stand for what Arrow has no type for. Unlike metadata, names survive Parquet and Ray."""

BARE = "_value"
SPARSE = ["_indices", "_values", "_dense_shape"]
SHAPED = ["_cells", "_shape"]  # A dense array whose later axes vary.


def of_tuple(size: int) -> list[str]:
    return [f"_{position}" for position in range(size)]
