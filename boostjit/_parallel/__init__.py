"""Parallelism: threads within a process, and collective operations between workers."""

from boostjit._parallel.barrier import wait_at_barrier
from boostjit._parallel.communicator import SINGLE_WORKER, Communicator
from boostjit._parallel.cores import available_cores
from boostjit._parallel.thread_pool import ThreadPool

__all__ = ["SINGLE_WORKER", "Communicator", "ThreadPool", "available_cores", "wait_at_barrier"]
