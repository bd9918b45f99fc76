import pickle
from pathlib import Path

import pytest

import pybridge as pb
from tests.tfrecord.records import example, plain, save

RECORDS = [b"record" + b"!" * number for number in range(7)]


def damage(path, at):
    data = bytearray(Path(path).read_bytes())
    data[at] ^= 1
    Path(path).write_bytes(data)


@pytest.mark.usefixtures("_any_block_size")
@pytest.mark.parametrize("with_files", [False, True])
def test_length_and_items(with_files):
    files = [save(*RECORDS[:3], name="a"), save(name="empty"), save(*RECORDS[3:], name="b")]
    if with_files:
        pb.write_index(files)
    dataset = pickle.loads(pickle.dumps(pb.TFRecordDataset(files).indexed()))
    assert len(dataset) == 7
    assert [dataset[number] for number in range(-7, 7)] == RECORDS * 2
    assert list(dataset) == RECORDS
    assert dataset.__getitems__([6, 0, 6]) == [RECORDS[6], RECORDS[0], RECORDS[6]]
    with pytest.raises(IndexError, match="no record 7 among 7"):
        dataset[7]


@pytest.mark.parametrize("name", ["data.tfrecord.idx", "data.tfindex", "data.index"])
def test_an_index_file_spares_the_scan(name):
    path = save(*RECORDS)
    pb.write_index(path, name)
    assert Path(name).read_text().splitlines()[:2] == ["0 22", "22 23"]
    Path(name).write_bytes(b"\xef\xbb\xbf" + Path(name).read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    damage(path, 22 + 14)
    dataset = pb.TFRecordDataset(path).indexed()
    assert (len(dataset), dataset[5]) == (7, RECORDS[5])
    with pytest.raises(pb.CorruptRecordError, match="record 1 at byte 22"):
        dataset[1]


def test_skipping_indexes_what_is_intact():
    damage(save(*RECORDS), 22 + 14)
    with pytest.warns(pb.SkippedRecordsWarning):
        dataset = pb.TFRecordDataset("data.tfrecord", on_error="skip").indexed()
    assert list(dataset) == RECORDS[:1] + RECORDS[2:]


@pytest.mark.parametrize("order", [range(6), [*range(7), 0], range(6, -1, -1), [0, 2, 1, 3, 4, 5, 6]])
def test_a_stale_index_is_detected(order):
    pb.write_index(save(*RECORDS), "named")
    path = save(*(RECORDS[number] for number in order))
    with pytest.raises(pb.StaleIndexError, match="write_index"):
        list(pb.TFRecordDataset(path).indexed("named"))


@pytest.mark.parametrize("text", ["", "junk", "0", "0 -22", f"0 {2**70}", "1 22"])
def test_a_file_that_is_no_index(text):
    Path("named").write_text(text)
    with pytest.raises(pb.StaleIndexError):
        pb.TFRecordDataset(save(RECORDS[0])).indexed("named")


def test_a_file_that_changes_under_a_dataset():
    dataset = pb.TFRecordDataset(save(*RECORDS)).indexed()
    save(*RECORDS[:2])
    with pytest.raises(pb.StaleIndexError, match="has changed"):
        dataset[5]


def test_what_cannot_be_indexed():
    pb.write_tfrecords(RECORDS, "data.gz")
    with pytest.raises(pb.FileError, match="is compressed"):
        pb.TFRecordDataset("data.gz").indexed()
    path = save(*RECORDS)
    with pytest.raises(pb.FileError, match="would replace records"):
        pb.write_index(path, path, overwrite=True)
    pb.write_index(path)
    with pytest.raises(FileExistsError):
        pb.write_index(path)


@pytest.mark.usefixtures("_any_block_size")
def test_shuffles_shards_and_splits_work_by_record():
    dataset = pb.read_tfrecords(save(*(example(n=[number]) for number in range(40)))).indexed()
    in_memory = pb.Dataset.from_list([{"n": number} for number in range(40)])
    shuffled, wanted = dataset.shuffle(seed=3), in_memory.shuffle(seed=3)
    assert [plain(shuffled), plain(shuffled)] == [plain(wanted), plain(wanted)]
    shard = dataset.shard(3, 1).skip(1).take(5)
    assert (len(shard), plain(shard[2]), plain(shard.batch(9))) == (5, {"n": 10}, [{"n": [4, 7, 10, 13, 16]}])
    assert plain(dataset.split([0.8, 0.2], seed=1)) == plain(in_memory.split([0.8, 0.2], seed=1))
    with pytest.raises(pb.PipelineError, match="new order in each pass"):
        shuffled[0]
    with pytest.raises(pb.PipelineError, match="shards would overlap"):
        dataset.shuffle().shard(2, 0)


def test_a_shuffled_pass_resumes():
    def batches():
        return iter(pb.TFRecordDataset(save(*RECORDS)).indexed().shuffle(seed=1).repeat(2).batch(3))

    first, second = batches(), batches()
    next(first), next(first), next(first)
    second.set_state(first.get_state())
    assert plain(list(first)) == plain(list(second))
