"""Detecting that gevent or Eventlet has replaced Python's threads by greenlets.

Greenlets take turns on one system thread, and never switch inside a kernel. One that waited there
for another would wait forever, so all work then stays on the calling thread.
"""

import sys


def threads_are_green() -> bool:
    """Return whether `threading` has been monkey-patched. It imports neither library."""
    gevent = sys.modules.get("gevent.monkey")
    if gevent is not None and gevent.is_module_patched("threading"):
        return True
    eventlet = sys.modules.get("eventlet.patcher")
    return eventlet is not None and bool(eventlet.is_monkey_patched("thread"))
