"""A `cached_property` that survives a fork."""

import functools
import os
import sys
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.version_info >= (3, 12) or not hasattr(os, "register_at_fork"):
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """Python 3.11's has one lock for all instances, which a child could inherit as held."""

        def __init__(self, function: object) -> None:
            super().__init__(function)
            os.register_at_fork(after_in_child=lambda: setattr(self, "lock", threading.RLock()))
