"""Handing compiled calls to threads that wait inside a kernel.

Waking a thread through a Python queue takes longer than a small tree's stage, and the thread then
needs the GIL. So after a call, a background thread stays in `serve` for a moment, and watches its
*mailbox* for the next. A mailbox's state is one of:

    ASLEEP ──posted──▶ a call's address ──done──▶ WAITING ──idle, or dismissed──▶ ASLEEP
                              ▲──────────posted──────┘
"""

import numpy as np

from boostjit._jit.calls import RAISED, make_call
from boostjit._jit.decorators import Array, inline, kernel
from boostjit._jit.intrinsics import atomic_exchange, atomic_load, compare_and_swap, data_address
from boostjit._parallel.barrier import abort_from_kernel, back_off

ASLEEP = 0
_WAITING = 1
MUST_WAKE = -2  # a status of `post_and_run`, beside those of a call

# Indices into a mailbox, which fills two cache lines.
_STATE = 0
_STATUS = 1
_WAS_ASLEEP = 2
_MAILBOX_WORDS = 16

_IDLE_SPINS = 1500  # about half a millisecond


def make_mailboxes(num_threads: int) -> Array:
    """Return a mailbox for each thread. That of thread 0, the caller, stays unused."""
    return np.zeros((num_threads, _MAILBOX_WORDS), np.int64)


def dismiss_all(mailboxes: Array) -> None:
    """Make the threads return from `serve`. None of them may have a call to finish."""
    mailboxes[:, _STATE] = ASLEEP


def threads_to_wake(mailboxes: Array, num_threads: int) -> list[int]:
    """Return the threads that were asleep when `post_and_run` returned MUST_WAKE."""
    return [thread for thread in range(1, num_threads) if mailboxes[thread, _WAS_ASLEEP]]


@kernel
def serve(mailbox: Array, barrier: Array) -> None:
    """Make the calls that arrive in `mailbox`, until there is none for a while."""
    spins = 0
    while True:
        state = atomic_load(mailbox, _STATE)
        if state == ASLEEP:
            return
        if state != _WAITING:
            mailbox[_STATUS] = call_or_abort(state, barrier)
            atomic_exchange(mailbox, _STATE, _WAITING)
            spins = 0
        elif spins > _IDLE_SPINS:
            compare_and_swap(mailbox, _STATE, _WAITING, ASLEEP)
        else:
            spins = back_off(spins)


@kernel
def post_and_run(words: Array, mailboxes: Array, barrier: Array, is_posted: bool) -> int:
    """Make a call on a thread for each row of `words`, and return the caller's status, or RAISED.

    If some threads were asleep, return MUST_WAKE at once. The caller then has them `serve`, and
    calls again with `is_posted`.
    """
    if not is_posted:
        num_asleep = 0
        for thread in range(1, len(words)):
            old_state = atomic_exchange(mailboxes[thread], _STATE, data_address(words[thread]))
            mailboxes[thread, _WAS_ASLEEP] = old_state == ASLEEP
            num_asleep += old_state == ASLEEP
        if num_asleep:
            return MUST_WAKE

    status = call_or_abort(data_address(words), barrier)
    for thread in range(1, len(words)):
        spins = 0
        while atomic_load(mailboxes[thread], _STATE) > _WAITING:
            spins = back_off(spins)
        if mailboxes[thread, _STATUS] == RAISED:
            status = RAISED
    return status


@inline
def call_or_abort(address: int, barrier: Array) -> int:
    """Make a call, and return its status. If it raises, release the threads that wait for it."""
    status: int = make_call(address)
    if status == RAISED:
        abort_from_kernel(barrier)
    return status
