"""What each stage means, written one element at a time with no care for speed.

A naive dataset is a function from a path (the epoch of each enclosing repeat) to an iterator.
"""

import itertools

import numpy as np

import pybridge as pb


def bits(seed, path, *stream):
    return np.random.PCG64(
        np.random.SeedSequence(seed, spawn_key=stream if path is None else (0, len(path), *path, *stream))
    )


def uniform(source):
    return (int(source.random_raw()) >> 11) / 2**53


def permuted(source, items):
    spare = max(len(items) - 1, 0).bit_length()
    keys = [int(source.random_raw()) >> spare for _ in items]
    return [items[index] for index in sorted(range(len(items)), key=keys.__getitem__)]


def shuffle(elements, size, seed, path):
    slots, draws = [], bits(seed, path, 0)
    for numbered in enumerate(elements):
        slots.append(numbered)
        if len(slots) == size:
            slot = int(uniform(draws) * size)
            slots[slot], slots[-1] = slots[-1], slots[slot]
            yield slots.pop()[1]
    yield from permuted(bits(seed, path, 1), [element for _, element in sorted(slots, key=lambda pair: pair[0])])


def split(elements, low, high, seed, total):
    size = total or 100
    for index, element in enumerate(elements):
        source = bits(seed, None, index // size)
        offset = 0.5 if total else uniform(bits(seed, None, index // size))
        if not total:
            source.random_raw()
        rank = permuted(source, list(range(size)))[index % size]
        if int(low * size + offset) <= rank < int(high * size + offset):
            yield element


def windows(elements, size, shift, stride, drop_remainder):
    seen, start, span = [], 0, (size - 1) * stride + 1
    for element in elements:
        seen.append(element)
        if len(seen) == start + span:
            yield seen[start::stride]
            start += shift
    if not drop_remainder:
        yield from (seen[first::stride][:size] for first in range(start, len(seen), shift))


def batches(elements, size, drop_remainder=False):
    return windows(elements, size, size, 1, drop_remainder)


def by_key(elements, key_of, size_of):
    groups = {}
    for element in elements:
        key = key_of(element)
        groups.setdefault(key, []).append(element)
        if len(groups[key]) == size_of(key):
            yield key, groups.pop(key)
    yield from sorted(groups.items(), key=lambda group: group[0])


def within_budget(elements, length_of, budget):
    group = []
    for element in elements:
        if group and (len(group) + 1) * max(1, *map(length_of, [*group, element])) > budget:
            yield group
            group = []
        group.append(element)
    if group:
        yield group


def sorted_within_budget(elements, length_of, budget, window, seed, path):
    for number, group in enumerate(batches(elements, window)):
        source = bits(seed, path, number * window)
        ordered = sorted(permuted(source, group), key=length_of)
        yield from permuted(source, list(within_budget(ordered, length_of, budget)))


def best_fit(elements, length_of, capacity, window):
    for group in batches(elements, window):
        rows = []
        for index in sorted(range(len(group)), key=lambda index: -length_of(group[index])):
            used = [sum(length_of(group[member]) for member in row) for row in rows]
            fitting = [row for row in range(len(rows)) if used[row] + length_of(group[index]) <= capacity]
            if not fitting:
                rows.append([])
            rows[max(fitting, key=used.__getitem__, default=-1)].append(index)
        yield from ([group[member] for member in row] for row in sorted(map(sorted, rows)))


def interleave(datasets, cycle_length, block_length):
    datasets, slots, more = iter(datasets), [None] * cycle_length, True
    for turn in itertools.cycle(range(cycle_length)):
        if slots[turn] is None and more:
            slots[turn] = next(datasets, None)
            more = slots[turn] is not None
        if not more and not any(slots):
            return
        count = 0
        for element in itertools.islice(slots[turn] or (), block_length):
            count += 1
            yield element
        if count < block_length:
            slots[turn] = None


def sample(iterators, weights, seed, stop_on_empty):
    source, alive = bits(seed, None), list(range(len(iterators)))
    while alive:
        cumulative = list(itertools.accumulate(weights[index] for index in alive))
        point = uniform(source) * cumulative[-1]
        chosen = alive[sum(point >= edge for edge in cumulative)]
        element = next(iterators[chosen], None)
        if element is not None:
            yield element
        elif stop_on_empty:
            return
        else:
            alive.remove(chosen)


def pad_arrays(arrays, shape=None, fill=None, side="right", truncate=None, max_length=None, multiple_of=1):
    """The batch, each element's shape in it, and a mask of its real cells."""
    shape = shape or [None] * arrays[0].ndim
    cut = []
    for array in arrays:
        for axis, size in enumerate(shape):
            limit = min(
                limit for limit in (size, max_length if axis == 0 else None, array.shape[axis]) if limit is not None
            )
            start = array.shape[axis] - limit if truncate == "left" else 0
            array = array.take(range(start, start + limit), axis)
        cut.append(array)
    widths = [max(array.shape[axis] for array in cut) if size is None else size for axis, size in enumerate(shape)]
    widths[0] += -widths[0] % multiple_of
    default = "" if arrays[0].dtype.kind == "O" else 0
    batch = np.full((len(cut), *widths), default if fill is None else fill, arrays[0].dtype)
    mask = np.zeros(batch.shape, bool)
    for row, array in enumerate(cut):
        gaps = np.subtract(widths, array.shape)
        lefts = {"right": 0 * gaps, "left": gaps, "center": gaps // 2}[side]
        place = (row, *map(slice, lefts, lefts + array.shape))
        batch[place], mask[place] = array, True
    return batch, np.array([array.shape for array in cut]), mask


def stack_field(values, **options):
    first = values[0]
    if first is None:
        return None
    if isinstance(first, pb.Sparse):
        indices = [[row, *index] for row, value in enumerate(values) for index in value.indices.tolist()]
        shape = [len(values), *np.max([value.shape for value in values], axis=0)]
        return pb.Sparse(indices, np.concatenate([value.values for value in values]), shape)
    if isinstance(first, pb.Ragged):
        height = max(map(len, values))
        rows = [row for value in values for row in [*value, *[np.zeros(0, first.dtype)] * (height - len(value))]]
        return (
            pad_arrays(rows)[0].reshape(len(values), height, -1)
            if any(map(len, rows))
            else np.zeros((len(values), height, 0))
        )
    if np.ndim(first) == 0:
        return np.array(values, object if isinstance(first, str) else None)
    return pad_arrays(values, **options)[0]


def pad(elements):
    return pb.nest.map_structure(lambda *values: stack_field(values), *elements)
