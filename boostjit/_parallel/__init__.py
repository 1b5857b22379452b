"""Threads on one machine, and collective operations between machines."""

from boostjit._parallel.communicator import SINGLE_WORKER, Communicator
from boostjit._parallel.thread_pool import ThreadPool, available_cores, wait_at_barrier

__all__ = ["SINGLE_WORKER", "Communicator", "ThreadPool", "available_cores", "wait_at_barrier"]
