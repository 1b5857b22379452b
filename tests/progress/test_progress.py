"""The bar and the compile notice: where they show, what they say, and what they leave behind."""

import io
import re
import sys
import threading

import pytest
from screens import FakeTerminal, notebook_outputs, visible_lines

import boostjit as bj
from boostjit._jit import compiling
from boostjit.progress import report as progress


@pytest.fixture(scope="module")
def data():
    return bj.Dataset(*bj.datasets.load_tips())


@pytest.fixture
def clock(monkeypatch):
    """A callback that makes each round take half a second. Nothing else takes any time."""
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    return lambda env: now.append(now.pop() + 0.5)


def watch(monkeypatch, stream):
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(sys, "stderr", stream)
    return stream


@pytest.mark.parametrize(
    ("run", "score"),
    [
        (lambda data, **rest: bj.train({}, data, 6, [data], **rest), "training l2"),
        (lambda data, **rest: bj.cv({}, data, 6, **rest), "valid l2"),
    ],
)
def test_a_terminal_gets_a_bar_after_a_second(run, score, data, clock, monkeypatch):
    terminal, threads = watch(monkeypatch, FakeTerminal()), threading.active_count()
    run(data, callbacks=[clock])
    assert re.findall(r"(\d)/6", terminal.getvalue()) == list("23456")
    assert re.search(rf"50%\|.+\| 3/6 \[00:01<00:01, +2.00it/s, {score}: \d", terminal.getvalue())
    assert visible_lines(terminal.getvalue()) == []
    assert (sys.stdout, sys.stderr, threading.active_count()) == (terminal, terminal, threads)


@pytest.mark.parametrize(
    ("stream", "params", "rounds"),
    [
        (io.StringIO, {}, 6),
        (FakeTerminal, {}, 1),
        (FakeTerminal, {"verbosity": -1}, 6),
        (FakeTerminal, {"verbose": "-1"}, 6),
    ],
)
def test_no_bar_in_a_file_or_if_quick_or_quiet(stream, params, rounds, data, clock, monkeypatch):
    output = watch(monkeypatch, stream())
    bj.train(params, data, rounds, callbacks=[clock])
    assert output.getvalue() == ""


def test_no_bar_from_another_thread_or_without_stderr(data, clock, monkeypatch):
    terminal = watch(monkeypatch, FakeTerminal())
    thread = threading.Thread(target=lambda: bj.train({}, data, 6, callbacks=[clock]))
    thread.start()
    thread.join()
    monkeypatch.setattr(sys, "stderr", None)
    bj.train({}, data, 6, callbacks=[clock])
    assert terminal.getvalue() == ""


def test_printed_lines_are_as_they_would_be_in_a_file(data, clock, monkeypatch):
    def in_pieces(env):
        if env.iteration >= 2:  # the bar is up
            print(env.iteration, end="\n" if env.iteration % 3 == 2 else " ")

    outputs = []
    for stream in (io.StringIO(), FakeTerminal()):
        watch(monkeypatch, stream)
        bj.train({}, data, 9, [data], callbacks=[clock, in_pieces, bj.log_evaluation(3)])
        outputs.append(stream.getvalue())
    assert "6/9" in outputs[1]
    assert visible_lines(outputs[1]) == outputs[0].splitlines()


def test_an_error_leaves_a_clean_terminal(data, clock, monkeypatch):
    terminal = watch(monkeypatch, FakeTerminal())
    with pytest.raises(ZeroDivisionError):
        bj.train({}, data, 9, callbacks=[clock, lambda env: 1 / (env.iteration - 5)])
    assert "4/9" in terminal.getvalue()
    assert (visible_lines(terminal.getvalue()), sys.stdout) == ([], terminal)
    assert compiling.waiter.on_wait is None


def test_a_notebook_gets_one_output_that_ends_empty(data, clock, monkeypatch):
    outputs = notebook_outputs(monkeypatch)
    bj.train({}, data, 4, [data], ["<b>$x$"], callbacks=[clock])
    [[*frames, last]] = outputs
    values = [re.search('value="(.*?)"', frame["text/html"])[1] for frame in frames]
    assert [float(value) for value in values] == [0.5, 0.75, 1.0]
    assert "&lt;b&gt;$x$ l2" in frames[0]["text/html"]
    assert last == {}


def test_compare_and_the_preset_report_on_one_line(data, monkeypatch):
    outputs = notebook_outputs(monkeypatch)
    monkeypatch.setattr(progress, "BAR_DELAY", 0)
    quick = {"num_iterations": 2}
    candidates = {"a": quick, "quiet": quick | {"verbose": -1}, "b": quick | {"preset": "accurate"}}
    bj.compare(candidates, data, nfold=2)
    [frames] = outputs
    text = "\n".join(frame.get("text/plain", "") for frame in frames)
    assert re.search(r"a \(1/3\): 50%.*Choosing the preset.*b \(3/3\)", text, re.S)
    assert "quiet" not in text


@pytest.mark.parametrize(("verbosity", "is_told"), [(1, True), (-1, False)])
def test_only_a_first_compile_is_announced(verbosity, is_told, data, monkeypatch):
    bj.train({}, data, 1)
    monkeypatch.setattr(progress, "NOTICE_DELAY", 0)
    monkeypatch.setattr(compiling, "POLL_SECONDS", 0.001)
    never_seen = bj.objective(lambda y, raw: (raw - y + 0.0123 * verbosity, 1.0))
    for expected in (is_told, False):
        terminal = watch(monkeypatch, FakeTerminal())
        bj.train({"objective": never_seen, "verbosity": verbosity}, data, 1)
        assert ("Compiling your function" in terminal.getvalue()) == expected
        assert visible_lines(terminal.getvalue()) == []
