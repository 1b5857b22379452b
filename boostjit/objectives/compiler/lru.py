"""A bounded cache for compiled code."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TypeVar

Value = TypeVar("Value")


class LruCache(OrderedDict[Hashable, Value]):
    """Keeps the values that were used most recently.

    Unlike with `functools.lru_cache`, a value is made from more than its key.
    """

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity

    def get_or_make(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return the value under `key`, which comes from `make` if there is none."""
        value = self.pop(key, None) or make()
        self[key] = value
        if len(self) > self._capacity:
            self.popitem(last=False)
        return value
