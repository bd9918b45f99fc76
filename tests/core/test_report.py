import itertools

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import pybridge as pb

LENGTHS = np.random.default_rng(0).integers(1, 14, 700)
ELEMENTS = [{"x": np.ones(length), "id": n} for n, length in enumerate(LENGTHS)]


@pytest.mark.parametrize("source", [list, pb.Dataset.from_generator])
def test_each_share_is_what_its_call_gives(source):
    report = pb.padding_report(source(ELEMENTS), 3, "x")
    assert report.lengths.tolist() == LENGTHS.tolist()
    for name, call in report.calls().items():
        batches = eval(f"pb.Dataset.from_list(ELEMENTS).{call}")
        assert report.shares[name] == pytest.approx(1 - LENGTHS.sum() / sum(batch["x"].size for batch in batches))


def test_the_suggested_boundaries_are_the_best():
    def cells(boundaries):
        buckets = np.searchsorted(boundaries, LENGTHS, "right")
        return sum(LENGTHS[buckets == n].max() * (buckets == n).sum() for n in set(buckets))

    best = min(map(cells, itertools.combinations(range(2, 14), 3)))
    assert cells(pb.padding_report(ELEMENTS, 8, buckets=4).boundaries) == best


def test_equal_lengths_need_no_buckets():
    report = pb.padding_report([[], []], 2)
    assert (report.boundaries, set(report.shares.values())) == ([], {0})


def test_the_plot_shows_every_element_and_share():
    matplotlib.use("agg")
    report = pb.padding_report(ELEMENTS, 8)
    figure = report.plot()
    lengths, shares = figure.axes
    assert sum(bar.get_height() for bar in lengths.patches) == len(ELEMENTS)
    assert [bar.get_width() for bar in shares.patches] == list(report.shares.values())
    pyplot.close(figure)


@pytest.mark.parametrize("data", [[], [1, 2], pb.Dataset.from_list([[1]]).repeat()])
def test_data_with_no_lengths_or_no_end_is_refused(data):
    with pytest.raises(pb.Error, match=r"no elements|no sequence|never ends"):
        pb.padding_report(data, 2)
