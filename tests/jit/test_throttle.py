import numpy as np
import tables

import boostjit as bj
from boostjit._parallel import throttle as throttling


class Clocks:
    """Each call takes 0.06 s, of which each thread gets its share of `cores`."""

    def __init__(self):
        self.now, self.busy, self.cores = 0.0, 0.0, 8

    def monotonic(self):
        return self.now

    def thread_time(self):
        return self.busy

    def run(self, size, function):
        self.share = 0.06 * min(1, self.cores / size)
        for rank in range(size):
            function(rank)
        self.now += 0.06

    def work(self, rank):
        self.busy += self.share


def test_threads_follow_the_cores_that_are_free(monkeypatch):
    clocks, gauge = Clocks(), throttling.ThreadThrottle(8)
    monkeypatch.setattr(throttling, "time", clocks)

    def usual_threads(cores):
        clocks.cores, seen = cores, []
        for _ in range(400):
            gauge.run(clocks, clocks.work)
            seen.append(gauge.threads)
        return np.median(seen[200:])

    assert [usual_threads(cores) for cores in (8, 3, 8, 1)] == [8, 3, 8, 1]


def test_changing_threads_between_trees_changes_nothing(monkeypatch):
    data, params = bj.Dataset(*tables.mixed_frame(60_000)), {"num_threads": 4, "subsample": 0.8}
    expected = bj.train(params | {"num_threads": 1}, data, 8).model_to_string()
    monkeypatch.setattr(throttling, "_WINDOW_SECONDS", 0)
    monkeypatch.setattr(throttling.Crowding, "_judge", lambda self, now: self.threads % 4 + 1)
    assert bj.train(params, data, 8).model_to_string() == expected
