import gzip
import io
import pickle
import random
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

import pybridge as pb
from tests.fuzz.oracle import framed, header
from tests.tfrecord.records import save, until_error

RECORDS = [b"first", b"", b"the third\0", b"4" * 40]
DATA = framed(*RECORDS)
ENDS = [len(framed(*RECORDS[: count + 1])) for count in range(len(RECORDS))]
COMPRESSORS = [gzip.compress, zlib.compress]


def dataset(data, **options):
    Path("data").write_bytes(data)
    return pb.TFRecordDataset("data", **options)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]


def test_known_bytes():
    known = bytes.fromhex("0300000000000000b099490e6162636e57f121000000000000000029039807d8ea82a2")
    assert list(dataset(known)) == [b"abc", b""]
    pb.write_tfrecords([b"abc", b""], "ours")
    assert Path("ours").read_bytes() == known


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS])
def test_records_of_every_length(compress):
    records = [random.Random(size).randbytes(size) for size in (*range(20), 383, 384, 385, 767, 768, 5000)]
    assert list(dataset(compress(framed(*records)))) == records


@pytest.mark.parametrize("data", [b"", gzip.compress(b""), zlib.compress(b"")])
def test_an_empty_file_has_no_records(data):
    assert list(dataset(data)) == list(pb.read_tfrecords("data")) == []


@pytest.mark.usefixtures("_any_block_size")
def test_every_flipped_byte_is_reported_after_the_good_records():
    for at in range(len(DATA)):
        count = sum(end <= at for end in ENDS)
        good, error = until_error(dataset(flipped(DATA, at)), pb.CorruptRecordError)
        assert (good, error.record, error.offset) == (RECORDS[:count], count, [0, *ENDS][count])
        assert str(error).startswith(f"{Path('data').absolute()}, record {count} at byte {error.offset}: ")
        assert 'on_error="skip"' in str(error)


@pytest.mark.usefixtures("_any_block_size")
def test_every_cut_inside_a_record_is_reported():
    for size in set(range(1, len(DATA))) - set(ENDS):
        good, error = until_error(dataset(DATA[:size]), pb.CorruptRecordError)
        assert good == RECORDS[: sum(end <= size for end in ENDS)]
        assert "the file ends inside" in str(error)


@pytest.mark.parametrize(("compress", "bits"), [(gzip.compress, 31), (zlib.compress, 15)])
def test_every_cut_of_a_compressed_file_is_reported(compress, bits):
    whole = compress(DATA)
    for size in range(1, len(whole)):
        readable = len(zlib.decompressobj(bits).decompress(whole[:size]))
        good, _ = until_error(dataset(whole[:size]), pb.CorruptRecordError)
        assert good == RECORDS[: sum(end <= readable for end in ENDS)]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_bad_trailer_loses_no_record(compress):
    records = [random.Random(number).randbytes(3000) for number in range(50)]
    whole = compress(framed(*records))
    good, error = until_error(dataset(flipped(whole, len(whole) - 2)), pb.CorruptRecordError)
    assert good == records
    assert "stream is damaged" in str(error)


@pytest.mark.parametrize("wrong", [RECORDS[1:], RECORDS * 2])
def test_whole_records_that_a_stream_lost_or_repeated_are_reported(wrong):
    damaged = gzip.compress(framed(*wrong))[:-8] + gzip.compress(DATA)[-8:]
    assert "stream is damaged" in str(until_error(dataset(damaged), pb.CorruptRecordError)[1])
    with pytest.warns(pb.SkippedRecordsWarning):
        list(dataset(damaged, on_error="skip"))


def test_joined_streams_are_all_read():
    named = io.BytesIO()
    with gzip.GzipFile("a name", "wb", fileobj=named) as file:
        file.write(DATA)
    data = zlib.compress(DATA) + zlib.compress(DATA[:30]) + gzip.compress(DATA[30:]) + bytes(9) + named.getvalue()
    assert list(dataset(data)) == RECORDS * 3
    assert until_error(dataset(data + b"junk after"), pb.CorruptRecordError)[0] == RECORDS * 3


def test_a_gzip_header_may_span_two_reads(monkeypatch):
    monkeypatch.setattr("pybridge.tfrecord.container.streams._COMPRESSED_PIECE", 7)
    named = io.BytesIO()
    with gzip.GzipFile("a rather long name", "wb", fileobj=named) as file:
        file.write(DATA)
    assert list(dataset(named.getvalue() * 3)) == RECORDS * 3


def test_data_that_inflates_a_thousandfold():
    assert [len(record) for record in dataset(gzip.compress(framed(bytes(1 << 16)) * 100))] == [1 << 16] * 100


@pytest.mark.parametrize("length", [35615, 40056, 0x088B1F])
def test_a_plain_file_may_start_like_a_compressed_one(length):
    pb.write_tfrecords([bytes(length)], "plain")
    assert list(pb.TFRecordDataset("plain")) == [bytes(length)]


def test_compression_types():
    assert list(dataset(gzip.compress(DATA), compression_type="gzip")) == RECORDS
    with pytest.raises(pb.ArgumentError, match="GZIP"):
        dataset(DATA, compression_type="snappy")


def test_errors_pickle():
    _, error = until_error(dataset(DATA[:-1]), pb.CorruptRecordError)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_huge_claims_are_refused_under_a_memory_cap():
    Path("absurd").write_bytes(header(2**60) + bytes(100))
    Path("large").write_bytes(header(2**31 - 1) + bytes(100))
    Path("small.gz").write_bytes(gzip.compress(header(2**31 - 1) + bytes(1 << 20)))
    zeros = gzip.compress(bytes(1 << 24))
    Path("bomb.gz").write_bytes(gzip.compress(header(2**31 - 1)) + zeros * 130)
    Path("over.gz").write_bytes(gzip.compress(header(2**31)) + zeros * 130)
    script = """if True:
        import resource, sys
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
        import pybridge as pb
        for name in sys.argv[1:]:
            try:
                list(pb.TFRecordDataset(name))
            except pb.CorruptRecordError as error:
                print(error.problem())
    """
    command = [sys.executable, "-c", script, "absurd", "large", "small.gz", "bomb.gz", "over.gz"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines() == [
        "the record claims 1,152,921,504,606,846,976 bytes, but the limit is 2,147,483,647.",
        *["the file ends inside this 2,147,483,647-byte record."] * 2,
        "there is not enough memory for this 2,147,483,647-byte record.",
        "the record claims 2,147,483,648 bytes, but the limit is 2,147,483,647.",
    ]


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_skipping_loses_only_the_damaged_record(compress):
    for at in range(len(DATA)):
        lost = sum(end <= at for end in ENDS)
        with pytest.warns(pb.SkippedRecordsWarning, match=f"data: skipped 1 .* byte {[0, *ENDS][lost]},"):
            assert list(dataset(compress(flipped(DATA, at)), on_error="skip")) == RECORDS[:lost] + RECORDS[lost + 1 :]


def test_skipping_goes_on_to_the_next_file_and_warns_for_each():
    Path("a").write_bytes(flipped(flipped(DATA, 13), ENDS[1] + 13))
    Path("b").write_bytes(gzip.compress(DATA)[:-9])
    with pytest.warns(pb.SkippedRecordsWarning) as caught:
        records = list(pb.TFRecordDataset(["a", "b", save(b"last")], on_error="skip"))
    assert records[:5] + records[-1:] == [RECORDS[1], RECORDS[3], *RECORDS[:3], b"last"]
    assert ["a: skipped 2 " in str(caught[0].message), "b: skipped 1 " in str(caught[1].message)] == [True, True]


@pytest.mark.usefixtures("_any_block_size")
def test_skipping_finds_records_appended_to_a_cut_file():
    with pytest.warns(pb.SkippedRecordsWarning):
        assert list(dataset(framed(b"a", bytes(100))[:40] + DATA, on_error="skip")) == [b"a", *RECORDS]


@pytest.mark.usefixtures("_any_block_size")
def test_skipping_does_not_mistake_a_stored_file_for_records():
    with pytest.warns(pb.SkippedRecordsWarning):
        assert list(dataset(flipped(framed(b"x" + DATA, b"next"), 12), on_error="skip")) == [b"next"]


def test_a_loop_that_stops_early_is_still_warned():
    with pytest.warns(pb.SkippedRecordsWarning):
        assert list(dataset(flipped(DATA, 13), on_error="skip").take(1)) == [b""]
