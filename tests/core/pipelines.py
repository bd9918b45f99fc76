"""Random pipelines, each as a pybridge dataset and as its naive meaning."""

import itertools
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import pybridge as pb
from tests.core import reference


class Failure(Exception):
    pass


def element(n, mixed=False):
    fields = {"n": np.int64(n), "x": np.arange(n * 7 % 6) + n, "name": f"e{n}", "nothing": None}
    if mixed:
        fields["more"] = (
            pb.Sparse([[n % 3]], [n + 0.5], [3 + n % 2]),
            pb.Ragged.from_row_lengths(np.arange(n % 4 + 1), [1, 0, n % 4]),
            np.array(["w"] * (n % 3 + 1), object),
        )
    return pb.normalize(fields)


def length(item):
    return len(item["x"])


def bump(item):
    return {**item, "n": item["n"] + 1}


def fail_at(number):
    def checked(item):
        if item["n"] == number:
            raise Failure
        return item

    return checked


def copies(item):
    return [{**item, "n": item["n"] + extra} for extra in range(item["n"] % 4)]


def running_total(total, item):
    return total + item["n"], {**item, "n": (total + item["n"]) % 50}


def scanned(elements):
    total = 0
    for item in elements:
        total, output = running_total(total, item)
        yield output


def last_of_each_key(elements):
    return iter([item for _, item in sorted({item["n"] % 5: item for item in elements}.items())])


def flat(groups):
    return itertools.chain.from_iterable(groups)


def rezip(window):
    return pb.Dataset.zip(window)


def steps(a, b, mixed):
    """The stages that keep the form of the elements: how to add each to a dataset, and to a naive one."""
    other = [element(100 + n, mixed) for n in range(a + b)]
    keep_last = pb.Reducer(lambda key: element(0, mixed), lambda state, item: item, lambda state: state)
    return {
        "map": (lambda ds: ds.map(bump), lambda up, path: map(bump, up(path))),
        "parallel_map": (lambda ds: ds.map(bump, a + 1), lambda up, path: map(bump, up(path))),
        "fail": (lambda ds: ds.map(fail_at(a * b)), lambda up, path: map(fail_at(a * b), up(path))),
        "filter": (
            lambda ds: ds.filter(lambda e: e["n"] % (a + 1)),
            lambda up, path: (e for e in up(path) if e["n"] % (a + 1)),
        ),
        "take_while": (
            lambda ds: ds.take_while(lambda e: e["n"] != a * b + 5),
            lambda up, path: itertools.takewhile(lambda e: e["n"] != a * b + 5, up(path)),
        ),
        "take": (lambda ds: ds.take(a * b), lambda up, path: itertools.islice(up(path), a * b)),
        "skip": (lambda ds: ds.skip(a), lambda up, path: itertools.islice(up(path), a, None)),
        "shard": (lambda ds: ds.shard(a, b % a), lambda up, path: itertools.islice(up(path), b % a, None, a)),
        "shuffle": (lambda ds: ds.shuffle(a * b, seed=a), lambda up, path: reference.shuffle(up(path), a * b, a, path)),
        "shuffle_all": (lambda ds: ds.shuffle(seed=a), lambda up, path: reference.shuffle(up(path), None, a, path)),
        "shuffle_once": (lambda ds: ds.shuffle(a, b, False), lambda up, path: reference.shuffle(up(path), a, b, None)),
        "repeat": (lambda ds: ds.repeat(a % 3 + 1), lambda up, path: flat(up((*path, n)) for n in range(a % 3 + 1))),
        "cache": (lambda ds: ds.cache(), lambda up, path: up(())),
        "prefetch": (lambda ds: ds.prefetch(a), lambda up, path: up(path)),
        "scan": (lambda ds: ds.scan(0, running_total), lambda up, path: scanned(up(path))),
        "enumerate": (
            lambda ds: ds.enumerate(a).map(lambda n, e: {**e, "n": n}),
            lambda up, path: ({**e, "n": np.int64(n)} for n, e in enumerate(up(path), a)),
        ),
        "zip": (
            lambda ds: pb.Dataset.zip(pb.Dataset.range(a * b * 3), ds).map(lambda n, e: e),
            lambda up, path: (e for _, e in zip(range(a * b * 3), up(path), strict=False)),
        ),
        "concatenate": (
            lambda ds: ds.concatenate(pb.Dataset.from_list(other)),
            lambda up, path: itertools.chain(up((*path, 0)), other),
        ),
        "sample": (
            lambda ds: pb.Dataset.sample_from_datasets([ds, pb.Dataset.from_list(other)], [a, b], a, a > 4),
            lambda up, path: reference.sample([iter(up((*path, 0))), iter(other)], [a, b], a, a > 4),
        ),
        "flat_map": (
            lambda ds: ds.flat_map(lambda e: pb.Dataset.from_list(copies(e))),
            lambda up, path: flat(map(copies, up(path))),
        ),
        "interleave": (
            lambda ds: ds.interleave(lambda e: pb.Dataset.from_list(copies(e)), a, b % 3 + 1),
            lambda up, path: reference.interleave((iter(copies(e)) for e in up(path)), a, b % 3 + 1),
        ),
        "window": (
            lambda ds: ds.window(a, b, a % 2 + 1, b > 3).flat_map(rezip),
            lambda up, path: flat(reference.windows(up(path), a, b, a % 2 + 1, b > 3)),
        ),
        "ragged_batch_and_unbatch": (
            lambda ds: ds.ragged_batch(1 if mixed else a).unbatch(),
            lambda up, path: flat(reference.batches(up(path), 1 if mixed else a)),
        ),
        "group_by_window": (
            lambda ds: ds.group_by_window(lambda e: e["n"] % a, lambda key, window: window, None, lambda key: key + b),
            lambda up, path: flat(g for _, g in reference.by_key(up(path), lambda e: e["n"] % a, lambda key: key + b)),
        ),
        "group_by_reducer": (
            lambda ds: ds.group_by_reducer(lambda e: e["n"] % 5, keep_last),
            lambda up, path: flat(last_of_each_key(up(path)) for _ in range(1)),
        ),
    }


STEPS = [*steps(1, 1, False), "split"]


def packed(group, size):
    def row(cells, fill):
        return np.array([*cells, *[fill] * (size - len(cells))], object if fill == "" else np.int64)

    group = [item for item in group if length(item)]
    values = {
        "n": row([item["n"] for item in group for _ in item["x"]], 0),
        "x": row([value for item in group for value in item["x"]], 0),
        "name": row([item["name"] for item in group for _ in item["x"]], ""),
        "nothing": None,
    }
    segments = row([number for number, item in enumerate(group, 1) for _ in item["x"]], 0)
    return values, segments, row([position for item in group for position in range(length(item))], 0)


def ending(name, a, b):
    """A last stage, which changes the form of the elements."""

    def padded(groups):
        return lambda up, path: map(reference.pad, groups(up(path), path))

    def in_buckets(elements, path):
        return (
            g
            for _, g in reference.by_key(elements, lambda e: (length(e) >= 2) + (length(e) >= 4), [a, b, 2].__getitem__)
        )

    def numbers(up, path):
        return (item["n"] for item in up(path))

    def only_numbers(ds):
        return ds.map(lambda item: item["n"])

    def dense_to_sparse(group):
        return pb.Ragged.from_row_lengths(np.concatenate(group), list(map(len, group))).to_sparse()

    endings = {
        "none": (lambda ds: ds, lambda up, path: up(path)),
        "padded_batch": (
            lambda ds: ds.padded_batch(a, drop_remainder=b > 4),
            padded(lambda es, _: reference.batches(es, a, b > 4)),
        ),
        "bucket_by_name": (lambda ds: ds.bucket_by_sequence_length("x", [2, 4], [a, b, 2]), padded(in_buckets)),
        "bucket_by_function": (lambda ds: ds.bucket_by_sequence_length(length, [2, 4], [a, b, 2]), padded(in_buckets)),
        "batch": (
            lambda ds: only_numbers(ds).batch(a),
            lambda up, path: map(np.array, reference.batches(numbers(up, path), a)),
        ),
        "sliding": (
            lambda ds: only_numbers(ds).sliding_window_batch(a, b, 2),
            lambda up, path: map(np.array, reference.windows(numbers(up, path), a, b, 2, True)),
        ),
        "sparse_batch": (
            lambda ds: ds.map(lambda item: item["x"]).sparse_batch(a),
            lambda up, path: map(dense_to_sparse, reference.batches((item["x"] for item in up(path)), a)),
        ),
        "tokens": (
            lambda ds: ds.batch_by_tokens(4 + a * b),
            padded(lambda es, _: reference.within_budget(es, length, 4 + a * b)),
        ),
        "sorted_tokens": (
            lambda ds: ds.batch_by_tokens(4 + a, sort_window=3 * b, seed=a),
            padded(lambda es, path: reference.sorted_within_budget(es, length, 4 + a, 3 * b, a, path)),
        ),
        "pack": (
            lambda ds: ds.pack(4 + a, window=3 * b).map(lambda *parts: tuple(parts[0])),
            lambda up, path: (packed(group, 4 + a) for group in reference.best_fit(up(path), length, 4 + a, 3 * b)),
        ),
    }
    return endings[name]


ENDINGS = ["none", "padded_batch", "bucket_by_name", "bucket_by_function", "batch", "sliding", "sparse_batch"]
BUDGET_ENDINGS = ["tokens", "sorted_tokens", "pack"]


class Recipe(NamedTuple):
    source: str
    count: int
    mixed: bool
    steps: list
    ending: tuple

    def build(self):
        """A new dataset, and a function that starts the naive one."""
        elements = [element(n, self.mixed) for n in range(self.count)]
        dataset = pb.Dataset.from_list(elements) if self.source == "list" else pb.Dataset.from_generator(elements)
        naive = bind(lambda up, path: iter(elements), None)
        previous = None
        for name, a, b in self.steps:
            try:
                if name == "split":
                    total = max(dataset.cardinality(), 0)
                    dataset = dataset.split([0.25, 0.75], a)[1]
                    naive = bind(lambda up, path, a=a, total=total: reference.split(up(path), 0.25, 1, a, total), naive)
                elif (name, previous) != ("concatenate", "concatenate"):  # Those merge, and number their passes anew.
                    add, meaning = steps(a, b, self.mixed)[name]
                    dataset, naive = add(dataset), bind(meaning, naive)
                previous = name
            except pb.PipelineError:  # A skip or split that would leak.
                pass
        add, meaning = ending(*self.ending)
        return add(dataset), lambda: meaning(naive, ())


def bind(meaning, upstream):
    return lambda path: meaning(upstream, path)


small = st.integers(1, 6)


@st.composite
def recipes(draw):
    mixed = draw(st.booleans())
    return Recipe(
        draw(st.sampled_from(["list", "generator"])),
        draw(st.sampled_from([0, 1, 7, 19, 30])),
        mixed,
        draw(st.lists(st.tuples(st.sampled_from(STEPS), small, small), max_size=4)),
        draw(st.tuples(st.sampled_from(ENDINGS if mixed else ENDINGS + BUDGET_ENDINGS), small, small)),
    )


def outcome(elements):
    """What was delivered, and whether it ended in the planted failure."""
    delivered = []
    try:
        for item in elements:
            delivered.append(item)
    except Failure:
        return delivered, True
    return delivered, False
