"""Makes records and files without pybridge's writer."""

import struct
from pathlib import Path

import numpy as np

import pybridge as pb
from tests.fuzz.messages import field, varint
from tests.fuzz.oracle import framed


def feature(values):
    """None has no kind; an empty list is of integers."""
    if values is None:
        return b""
    if values and isinstance(values[0], bytes):
        return field(1, b"".join(field(1, value) for value in values))
    if values and isinstance(values[0], float):
        return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
    return field(3, field(1, b"".join(map(varint, values))))


def _entries(number, encoded):
    return field(
        number, b"".join(field(1, field(1, name.encode()) + field(2, value)) for name, value in encoded.items())
    )


def example(context=(), /, **more):
    return _entries(1, {name: feature(values) for name, values in dict(context, **more).items()})


def sequence_example(context=(), /, **lists):
    encoded = {name: b"".join(field(1, feature(step)) for step in steps) for name, steps in lists.items()}
    return example(context) + _entries(2, encoded)


def save(*records, name="data.tfrecord"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(framed(*records))
    return str(name)


def plain(value):
    """Nested Python values; a sparse one is its indices, values and shape."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list | pb.Dataset):
        return [plain(item) for item in value]
    if isinstance(value, pb.Sparse):
        return value.indices.tolist(), value.values.tolist(), value.dense_shape.tolist()
    if isinstance(value, pb.Ragged):
        return value.to_list()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def until_error(dataset, kind):
    """What comes before the error, and the error."""
    elements = []
    try:
        elements.extend(dataset)
    except kind as error:
        return plain(elements), error
    raise AssertionError(f"no error after {elements}")
