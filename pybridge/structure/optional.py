"""An element that may be absent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pybridge.errors import PipelineError
from pybridge.structure.normalize import copy_element, normalize, spec_of
from pybridge.structure.specs import Composite, OptionalSpec


@dataclass(frozen=True, eq=False)
class Optional(Composite):
    """An element, or the lack of one.

    >>> pb.Optional.from_value("a").get_value()
    'a'
    >>> iter(pb.Dataset.range(0)).get_next_as_optional().has_value()
    False
    """

    element_spec: Any
    _held: tuple[Any, ...] = ()

    @staticmethod
    def from_value(value: Any) -> Optional:
        """Holds `value`."""
        element = copy_element(normalize(value))
        return Optional(spec_of(element), (element,))

    @staticmethod
    def empty(element_spec: Any = None) -> Optional:
        """Holds nothing."""
        return Optional(element_spec)

    def has_value(self) -> bool:
        return bool(self._held)

    def get_value(self) -> Any:
        if not self._held:
            raise PipelineError("this optional is empty.", "Check `has_value` first.")
        return copy_element(self._held[0])

    @property
    def _spec(self) -> OptionalSpec:
        return OptionalSpec(self.element_spec)

    def __repr__(self) -> str:
        return f"Optional({self._held[0]!r})" if self._held else "Optional.empty()"
