"""A connection between two workers outlasts one of them being late."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

import dask
import numpy as np
import pytest
from distributed.security import Security

from boostjit.dask.mesh import Mesh

TIMEOUT_SECONDS = 11  # the least that Dask allows


def on_two_workers(function):
    """Return `function(mesh)` of two workers that are connected over loopback."""
    address = "tcp://127.0.0.1:0"
    worker = SimpleNamespace(
        address=address, listen_address=address, security=Security(), connection_args={}
    )
    addresses = ["", ""]
    barrier = Barrier(2, timeout=120)

    def work(rank):
        with Mesh(worker, "job", rank, lambda: False) as mesh:
            addresses[rank] = mesh.listen()
            barrier.wait()
            mesh.connect(addresses)
            try:
                return function(mesh)
            finally:
                barrier.wait()

    timeout = {"distributed.comm.timeouts.tcp": f"{TIMEOUT_SECONDS}s"}
    with dask.config.set(timeout), ThreadPoolExecutor(2) as executor:
        return list(executor.map(work, range(2)))


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="Only Linux has the option.")
def test_unsent_data_has_no_deadline_but_keepalive_stays_on():
    def read_options(mesh):
        connection = mesh._socket_stream(1 - mesh.rank).socket
        deadline = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT)
        return deadline, connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)

    assert on_two_workers(read_options) == [(0, 1), (0, 1)]


@pytest.mark.slow
def test_a_large_message_waits_for_a_late_worker():
    def exchange(mesh):
        outgoing = np.full(42_000_000, 1 + mesh.rank, np.uint8)
        incoming = np.zeros_like(outgoing)
        time.sleep(mesh.rank * (TIMEOUT_SECONDS + 9))
        mesh.exchange_into(1 - mesh.rank, outgoing.data, incoming.data)
        return incoming.min(), incoming.max()

    assert on_two_workers(exchange) == [(2, 2), (1, 1)]
