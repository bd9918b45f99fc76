"""Other libraries' tables come in through Arrow."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pybridge as pb
from pybridge.testing import assert_datasets_equal

COLUMNS = {"id": ["a", "b", "c"], "tokens": [[1, 2], [], [3]], "words": [["x"], ["y", "z"], ["x"]]}
ROWS = pb.Dataset.from_list([dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)])


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COLUMNS, index=[7, 3, 5]),
        pd.DataFrame(COLUMNS).astype({"id": "category"}),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"id": pl.Categorical}),
    ],
)
def test_data_frames(frame, tmp_path):
    (frame.to_parquet if isinstance(frame, pd.DataFrame) else frame.write_parquet)(tmp_path / "frame.parquet")
    for dataset in (pb.from_arrow(frame), pb.read_parquet(tmp_path)):
        assert_datasets_equal(dataset.padded_batch(2), ROWS.padded_batch(2))
    assert_datasets_equal(pb.from_arrow(frame["tokens"]), ROWS.map(lambda row: row["tokens"]))
    assert_datasets_equal(pb.from_arrow(frame["id"]), COLUMNS["id"])


def test_datasets_go_out_to_data_frames():
    assert pl.DataFrame(pb.to_arrow(ROWS)).to_dict(as_series=False) == COLUMNS
    assert [tokens.tolist() for tokens in pb.to_arrow(ROWS).read_pandas()["tokens"]] == COLUMNS["tokens"]


def test_a_column_that_arrow_cannot_hold_is_named():
    with pytest.raises(pb.DTypeError, match="column frames"):
        pb.from_arrow(pd.DataFrame({"frames": [np.zeros((2, 3)), np.zeros((1, 3))]}))
