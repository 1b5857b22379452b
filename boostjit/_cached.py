"""A `functools.cached_property` that is safe to use in a forked process."""

import functools
import os
import sys
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12) or not hasattr(os, "register_at_fork"):
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """A cached property whose lock is replaced in the child after a fork.

        In Python 3.11, all instances share the property's one lock. If another thread held it at
        the fork, the child would wait for it forever. Python 3.12 has no such lock.
        """

        def __init__(self, function: object) -> None:
            super().__init__(function)
            os.register_at_fork(after_in_child=self._reset_lock)

        def _reset_lock(self) -> None:
            self.lock = threading.RLock()
