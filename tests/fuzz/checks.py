"""Compares the decoder and the framing with their oracles."""

import collections
import gzip
import warnings
import zlib

import numpy as np

import pybridge as pb
from pybridge.tfrecord.decoding.decoder import Decoder, Key
from pybridge.tfrecord.decoding.parser import spans_of
from pybridge.tfrecord.decoding.survey import Survey
from pybridge.tfrecord.decoding.values import slices
from tests.fuzz import oracle
from tests.fuzz.messages import Messages, mutated

GROUP = 50


def decoded(records, kinds):
    """For each record, `{key: [values of each Feature]}`."""
    data = b"".join(records)
    rows = [{} for _ in records]
    for stored in Decoder(kinds, True).decode(data, spans_of(np.array([len(record) for record in records]))):
        values = stored.values
        values = iter(slices(data, values) if values.ndim == 2 else values.view(f"i{values.itemsize}").tolist())
        mask = 2**32 - 1 if stored.kind == 2 else None
        sizes = iter(stored.sizes.tolist())
        for row, steps in zip(rows, stored.steps.tolist(), strict=True):
            cells = [[next(values) for _ in range(next(sizes))] for _ in range(steps if stored.key.is_list else 1)]
            if steps >= 0:
                row[stored.key] = [[value & mask for value in cell] for cell in cells] if mask else cells
    return rows


def expected(contents):
    """A feature with no kind counts as missing."""
    return {key: [values for _, values in cells] for key, cells in contents.items() if key[1] or cells[0][0]}


def kinds_of(contents):
    return {Key(*key): max([kind for kind, _ in cells], default=0) for key, cells in contents.items()}


def check_record(record, tally):
    """Alone, so that a read past its end is past the array's too. Returns what it holds."""
    contents = oracle.contents(record)
    try:
        if contents is None:
            Survey().add(record, np.array([(0, len(record))]))
        else:
            assert decoded([record], dict.fromkeys(kinds_of(contents), 0)) == [expected(contents)], record.hex()
    except pb.FeatureError as error:
        assert contents is None, (record.hex(), error)  # noqa: PT017
        tally["refused, though protobuf parses it" if oracle.parses(record) else "refused by both"] += 1
        return None
    assert contents is not None, f"accepted {record.hex()}"
    tally["read alike" if oracle.parses(record) else "read, with damage in a replaced duplicate"] += 1
    return contents


def check_records(random, tally):
    """Mutations of a few records, each alone and then those that agree in kind together."""
    messages = Messages(random, random.choice([0, 0.03, 0.2]))
    originals = [messages.record(random.random() < 0.5) for _ in range(GROUP // 10)]
    kinds, together = {}, []
    for record in originals + [mutated(random, random.choice(originals)) for _ in range(GROUP)]:
        contents = check_record(record, tally)
        if contents is not None and all(
            kinds.get(key, 0) in (0, kind) or not kind for key, kind in kinds_of(contents).items()
        ):
            kinds |= {key: kind or kinds.get(key, 0) for key, kind in kinds_of(contents).items()}
            together.append((record, expected(contents)))
    together.sort()  # Like records side by side take the decoder's shortcuts.
    if together:
        records, rows = zip(*together, strict=True)
        assert decoded(records, kinds) == list(rows), [record.hex() for record in records]


def _read(path, on_error):
    records = []
    try:
        records.extend(pb.TFRecordDataset(path, on_error=on_error))
    except pb.CorruptRecordError as error:
        return records, error.offset
    return records, None


def check_file(random, path, tally):
    records = [bytes([number]) + random.randbytes(random.choice([0, 6, 7, 40, 390, 800])) for number in range(4)]
    compress = random.choice([None, None, None, gzip.compress, zlib.compress])
    data = mutated(random, oracle.framed(*records))
    path.write_bytes(compress(data) if compress else data)
    good, damage = oracle.unframed(data)
    assert _read(path, "raise") == (good, damage), data.hex()
    with warnings.catch_warnings(record=True, action="always") as caught:
        intact = [record for record in records if oracle.framed(record) in data]
        assert _read(path, "skip") == (intact, None), (data.hex(), list(map(len, records)), list(map(len, intact)))
    assert len(caught) == (damage is not None), data.hex()
    if compress:
        path.write_bytes(mutated(random, compress(oracle.framed(*records))))
        got, damage = _read(path, "raise")
        # Damaged compressed bytes can repeat or drop a whole record, which only the stream's own checksum shows.
        assert set(got) <= set(records), path.read_bytes().hex()
        assert got == records or damage is not None or not path.stat().st_size, path.read_bytes().hex()
    tally["files"] += 1


def fuzz(random, count, folder):
    tally = collections.Counter()
    for _ in range(-(-count // GROUP)):
        check_records(random, tally)
        check_file(random, folder / "fuzzed", tally)
    return tally
