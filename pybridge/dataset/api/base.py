"""What every dataset can tell about itself, and how it is iterated."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pybridge.dataset.iterator import Iterator
from pybridge.dataset.stage import INFINITE, UNKNOWN, Stage
from pybridge.errors import ArgumentError, PipelineError, dtype_name
from pybridge.structure.arguments import whole
from pybridge.structure.nest import map_structure
from pybridge.structure.specs import ArraySpec, Composite, DatasetSpec, HolderSpec, TensorSpec

if TYPE_CHECKING:
    from pybridge.dataset.api import Dataset

AUTOTUNE = -1
MAX_STAGES = 150


class Base(Composite):
    def __init__(self, stage: Stage) -> None:
        if not isinstance(stage, Stage):
            raise ArgumentError("a dataset is not made directly.", "Use `from_list` or another source.")
        self.stage = stage

    @staticmethod
    @abstractmethod
    def _of(stage: Stage) -> Dataset: ...

    @classmethod
    def _checked(cls, stage: Stage) -> Dataset:
        """The dataset of `stage`, whose options are checked now if the elements' spec is known."""
        if stage.depth > MAX_STAGES:
            problem = "this pipeline is more than {limit} stages long."
            raise PipelineError(problem, "Do the work of several stages in one `map`.", limit=MAX_STAGES)
        stage.known_spec()
        return cls._of(stage)

    def __iter__(self) -> Iterator:
        return Iterator(self.stage)

    def as_numpy_iterator(self) -> Iterator:
        """As `iter(dataset)`: elements are numpy values already.

        >>> next(pb.Dataset.range(3).batch(3).as_numpy_iterator())
        array([0, 1, 2])
        """
        return iter(self)

    def cardinality(self) -> int:
        """The number of elements, `pb.INFINITE` or `pb.UNKNOWN`. It reads nothing.

        >>> pb.Dataset.range(5).batch(2).cardinality(), pb.Dataset.range(5).repeat().cardinality() == pb.INFINITE
        (3, True)
        """
        return self.stage.cardinality()

    @property
    def endless(self) -> bool:
        """Whether the dataset is known never to end.

        >>> pb.Dataset.range(2).repeat().endless
        True
        """
        return self.cardinality() == INFINITE

    def __len__(self) -> int:
        count = self.cardinality()
        if count == INFINITE:
            raise PipelineError("this dataset never ends, so it has no length.", "Use `take` first.")
        if count == UNKNOWN:
            raise PipelineError(
                "this dataset's length is unknown until it is read.", "Count its elements as you iterate."
            )
        return count

    def __bool__(self) -> bool:
        return True

    @property
    def element_spec(self) -> Any:
        """The spec of each field, nested like an element. After user code, finding it evaluates one element.

        >>> pb.Dataset.from_list([{"x": [1.5]}]).element_spec
        {'x': TensorSpec(shape=(None,), dtype=float64)}
        """
        spec = self.stage.spec_from(True)
        if spec is None:
            raise PipelineError("this dataset is empty, so its elements have no spec.", "Give it an element.")
        return spec

    @property
    def output_shapes(self) -> Any:
        """The shape of each field, with None for sizes that are unknown.

        >>> pb.Dataset.from_list([([1, 2], 0)]).output_shapes
        ((None,), ())
        """
        return map_structure(lambda spec: getattr(spec, "shape", None), self.element_spec)

    @property
    def output_types(self) -> Any:
        """The dtype of each field.

        >>> pb.Dataset.range(3).output_types
        dtype('int64')
        """
        return map_structure(lambda spec: getattr(spec, "dtype", None), self.element_spec)

    @property
    def _spec(self) -> DatasetSpec:
        return DatasetSpec(self.stage.spec_from(True))

    def apply(self, transformation_func: Callable[[Any], Dataset]) -> Dataset:
        """`transformation_func(dataset)`, so that your own stages chain like ours.

        >>> len(pb.Dataset.range(6).apply(lambda dataset: dataset.batch(2)))
        3
        """
        result = transformation_func(self)
        stage_of("the result of transformation_func", result)
        return result

    def indexed(self, index_files: Any = None) -> Dataset:
        """The same records with `len`, `dataset[i]`, and shuffles and shards that read only what they need.

        It must come straight after `TFRecordDataset` or `read_tfrecords`, on uncompressed files. It uses `index_files`,
        or those beside the files, or else makes an index in memory.

        >>> _ = pb.write_tfrecords([{"x": 1}, {"x": 2}], "two.tfrecord")
        >>> records = pb.read_tfrecords("two.tfrecord").indexed()
        >>> len(records), records[1]
        (2, {'x': np.int64(2)})
        """
        if not hasattr(self.stage, "indexed"):
            raise PipelineError("only record files can be indexed.", "Put `indexed` straight after `read_tfrecords`.")
        dataset: Dataset = self.stage.indexed(index_files)
        return dataset

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _unpickle, (type(self), cloudpickle.dumps(vars(self)))

    def __repr__(self) -> str:
        labels, stage = [self.stage.label()], self.stage
        while len(stage.inputs()) == 1:
            (stage,) = stage.inputs()
            labels.insert(0, stage.label())
        count, spec = self.cardinality(), self.stage.known_spec()
        size = {INFINITE: "endless elements", UNKNOWN: "elements", 1: "1 element"}.get(count, f"{count:,} elements")
        fields = "unknown type" if spec is None else repr(map_structure(_Brief, spec))
        return f"<Dataset {' -> '.join(labels)}: {size} of {fields}>"


def _unpickle(kind: type[Base], attributes: bytes) -> Base:
    import cloudpickle

    dataset = object.__new__(kind)
    vars(dataset).update(cloudpickle.loads(attributes))
    return dataset


class _Brief:
    """Prints a spec as `int64[None, 6]`."""

    def __init__(self, spec: Any) -> None:
        self._spec = spec

    def __repr__(self) -> str:
        spec, kind = self._spec, type(self._spec).__name__.removesuffix("Spec")
        if isinstance(spec, ArraySpec):
            prefix = "" if isinstance(spec, TensorSpec) else f"{kind.lower()} "
            return f"{prefix}{dtype_name(spec.dtype)}{list(spec.shape) or ''}"
        return f"{kind}({map_structure(_Brief, spec.element_spec)!r})" if isinstance(spec, HolderSpec) else "None"


def stage_of(name: str, dataset: Any) -> Stage:
    if not isinstance(dataset, Base):
        problem = "{name:code} must be a dataset, not {value:literal}."
        raise ArgumentError(problem, "Wrap the data with `from_list`.", name=name, value=dataset)
    return dataset.stage


def tuning(name: str, value: Any, minimum: int = 1) -> int | None:
    """A count, or None where the choice is left to us."""
    return None if value is None or whole(name, value, None) == AUTOTUNE else whole(name, value, minimum)
