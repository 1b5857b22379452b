"""Dividing threads among independent jobs, such as the folds of a cross-validation."""

from typing import Self

from boostjit._parallel.barrier import abort_barrier, is_aborted
from boostjit._parallel.thread_pool import ThreadPool


class NestedPool(ThreadPool):
    """Threads that run up to `max_concurrent` jobs at once, each with an inner pool of its own.

    Small data can't keep many threads busy within one tree, so this scales better.
    """

    def __init__(self, num_threads: int, num_jobs: int, max_concurrent: int) -> None:
        super().__init__(min(num_threads, num_jobs, max_concurrent))
        self.inner_pools = [ThreadPool(num_threads // self.size) for _ in range(num_jobs)]

    def __enter__(self) -> Self:
        for pool in self.inner_pools:
            pool.__enter__()
        return super().__enter__()

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        for pool in self.inner_pools:
            pool.__exit__(*error)

    def close(self) -> None:
        if is_aborted(self.barrier):  # cut the other jobs' kernels short
            for pool in self.inner_pools:
                abort_barrier(pool.barrier)
        super().close()
        for pool in self.inner_pools:
            pool.close()
