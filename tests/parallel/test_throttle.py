"""The number of threads follows the free cores, and never changes the model."""

import numpy as np
import tables

import boostjit as bj
from boostjit._parallel import throttle
from boostjit._parallel.thread_pool import Usage


class Clocks:
    """A fake `time` module and pool. Each call takes 0.06 s, and its threads share `cores`."""

    def __init__(self):
        self.now = 0.0
        self.busy = [0.0] * 8
        self.cores = 8

    def monotonic(self):
        return self.now

    def usage(self):
        return Usage(self.now, list(self.busy))

    def call(self, num_threads):
        for thread in range(num_threads):
            self.busy[thread] += 0.06 * min(1, self.cores / num_threads)
        self.now += 0.06


def test_threads_follow_the_cores_that_are_free(monkeypatch):
    clocks = Clocks()
    thread_throttle = throttle.ThreadThrottle(clocks, 8)
    monkeypatch.setattr(throttle, "time", clocks)

    def usual_threads(cores):
        clocks.cores = cores
        seen = []
        for _ in range(400):
            thread_throttle.run(thread_throttle.threads)
            seen.append(thread_throttle.threads)
        return np.median(seen[200:])

    assert [usual_threads(cores) for cores in (8, 3, 8, 1)] == [8, 3, 8, 1]


def test_changing_threads_between_trees_changes_nothing(monkeypatch):
    data = bj.Dataset(*tables.mixed_frame(60_000))
    params = {"num_threads": 4, "subsample": 0.8}
    expected = bj.train(params | {"num_threads": 1}, data, 8).model_to_string()
    monkeypatch.setattr(throttle, "_WINDOW_SECONDS", 0)
    monkeypatch.setattr(
        throttle.ThreadThrottle, "_choose_num_threads", lambda self, *_: self.threads % 4 + 1
    )
    assert bj.train(params, data, 8).model_to_string() == expected
