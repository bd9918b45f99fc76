"""The methods that run a user's function on each element."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pybridge.dataset.api.base import Base, tuning
from pybridge.dataset.forms import OneDataset
from pybridge.dataset.functions import Function, as_function
from pybridge.dataset.grouping import KeyedWindows
from pybridge.dataset.interleaving import Interleave
from pybridge.dataset.mapping import Map, Scan
from pybridge.dataset.randomness import Randomness
from pybridge.dataset.reducing import ReducedGroups, Reducer, reduce
from pybridge.dataset.selecting import Filter, TakeWhile
from pybridge.dataset.stage import EVERYTHING, refuse_endless
from pybridge.errors import ArgumentError
from pybridge.structure.arguments import whole
from pybridge.structure.normalize import copy_element, normalize

if TYPE_CHECKING:
    from pybridge.dataset.api import Dataset

UserFunction = Callable[..., Any] | Function
# tf.data's default is the number of cores, which makes the order depend on the machine.
_CYCLE_LENGTH = 4


class Functions(Base):
    def map(
        self, map_func: UserFunction, num_parallel_calls: int | None = None, deterministic: bool | None = None
    ) -> Dataset:
        """Calls `map_func` on each element. A tuple is passed as several arguments, if the function takes several.

        `num_parallel_calls` threads work ahead by as many elements. The order is always kept.

        >>> list(pb.Dataset.range(1, 3).map(lambda n: [7] * n))
        [array([7]), array([7, 7])]
        """
        threads = tuning("num_parallel_calls", num_parallel_calls) or 1
        return self._checked(Map(self.stage, as_function("map_func", map_func), threads))

    def filter(self, predicate: UserFunction) -> Dataset:
        """The elements for which `predicate` is true.

        >>> list(pb.Dataset.from_list(["a", "bc"]).filter(lambda word: len(word) > 1))
        ['bc']
        """
        return self._checked(Filter(self.stage, as_function("predicate", predicate)))

    def take_while(self, predicate: UserFunction) -> Dataset:
        """The elements before the first for which `predicate` is false.

        >>> list(pb.Dataset.from_list(["a", "", "b"]).take_while(lambda word: word != ""))
        ['a']
        """
        return self._checked(TakeWhile(self.stage, as_function("predicate", predicate)))

    def flat_map(self, map_func: UserFunction) -> Dataset:
        """The elements of the datasets that `map_func` returns, one dataset after another.

        >>> list(pb.Dataset.from_list(["a b", "c"]).flat_map(lambda line: pb.Dataset.from_list(line.split())))
        ['a', 'b', 'c']
        """
        function = as_function("map_func", map_func)
        return self._checked(Interleave(self.stage, function, 1, EVERYTHING, Randomness(), "flat_map"))

    def interleave(
        self,
        map_func: UserFunction,
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> Dataset:
        """As `flat_map`, but takes `block_length` elements (1) in turn from `cycle_length` datasets (4).

        >>> list(pb.Dataset.from_list(["ab", "cd"]).interleave(lambda word: pb.Dataset.from_list(list(word))))
        ['a', 'c', 'b', 'd']
        """
        tuning("num_parallel_calls", num_parallel_calls)
        cycle = tuning("cycle_length", cycle_length) or _CYCLE_LENGTH
        block = 1 if block_length is None else whole("block_length", block_length)
        function = as_function("map_func", map_func)
        return self._checked(Interleave(self.stage, function, cycle, block, Randomness(), "interleave"))

    def scan(self, initial_state: Any, scan_func: UserFunction) -> Dataset:
        """A map with a state: `scan_func(state, element)` returns `(new_state, output)`.

        The state may change shape, but keeps the structure and dtypes of `initial_state`.

        >>> list(pb.Dataset.from_list(["a", "b"]).scan("", lambda text, letter: (text + letter, text + letter)))
        ['a', 'ab']
        """
        return self._checked(
            Scan(self.stage, copy_element(normalize(initial_state)), as_function("scan_func", scan_func))
        )

    def reduce(self, initial_state: Any, reduce_func: UserFunction) -> Any:
        """Folds the elements with `reduce_func(state, element)`, now. The state is as in `scan`.

        >>> pb.Dataset.range(5).reduce(0, lambda total, x: total + x)
        np.int64(10)
        """
        refuse_endless(self.stage, "reduce", "Use `take` first.")
        return reduce(self.stage, copy_element(normalize(initial_state)), as_function("reduce_func", reduce_func))

    def group_by_reducer(self, key_func: UserFunction, reducer: Reducer) -> Dataset:
        """Folds the elements of each key, an integer or a string. Results come in ascending order of key.

        >>> join = pb.Reducer(lambda key: "", lambda text, word: text + word, lambda text: text)
        >>> list(pb.Dataset.from_list(["bb", "a", "c"]).group_by_reducer(len, join))
        ['ac', 'bb']
        """
        refuse_endless(self.stage, "group_by_reducer", "Use `take` first.")
        if not isinstance(reducer, Reducer):
            raise ArgumentError("`reducer` must be a `Reducer`, not {value:literal}.", value=reducer)
        return self._checked(ReducedGroups(self.stage, as_function("key_func", key_func), reducer))

    def group_by_window(
        self,
        key_func: UserFunction,
        reduce_func: UserFunction,
        window_size: int | None = None,
        window_size_func: UserFunction | None = None,
    ) -> Dataset:
        """Gathers up to `window_size` elements of one key, and gives those of `reduce_func(key, window)`.

        >>> list(pb.Dataset.range(5).group_by_window(lambda x: x % 2, lambda key, window: window.batch(2), 2))
        [array([0, 2]), array([1, 3]), array([4])]
        """
        if (window_size is None) == (window_size_func is None):
            raise ArgumentError("give either `window_size` or `window_size_func`.")
        size = (
            whole("window_size", window_size)
            if window_size_func is None
            else as_function("window_size_func", window_size_func)
        )
        windows = KeyedWindows(
            self.stage, as_function("key_func", key_func), size, OneDataset(type(self._of(self.stage)))
        )
        function = as_function("reduce_func", reduce_func)
        return self._checked(Interleave(windows, function, 1, EVERYTHING, Randomness(), "reduce_func"))
