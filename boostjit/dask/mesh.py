"""Direct connections between every two workers of a job.

A connection is a `distributed.comm.Comm`, with the cluster's own protocol and security. The
connections belong to a private event loop, which runs in the training thread and only while that
waits for them. Using the worker's own loop would cost two thread switches for each message.
"""

import asyncio
import contextlib
import socket
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Self

import dask.config
from dask.utils import parse_timedelta
from distributed.comm import CommClosedError, connect, listen
from distributed.comm.addressing import (
    get_address_host,
    parse_address,
    parse_host_port,
    unparse_host_port,
)

from boostjit._jit.compiling import Cancelled

CHECK_INTERVAL_SECONDS = 0.1  # how often any wait in a job checks whether it should give up

_ANY_FREE_PORT = 0


class PeerDisconnectedError(ConnectionError):
    """Another worker closed its connection: it has died, or has failed with an error of its own."""


class Mesh:
    """One worker's connections to all other workers of a job.

    It is a context manager. Call `listen`, share the addresses among the workers, and call
    `connect`. Any wait raises `Cancelled` soon after `is_stopped()` becomes true.
    """

    def __init__(self, worker: Any, job: str, rank: int, is_stopped: Callable[[], bool]) -> None:
        """Create an unconnected mesh, given the Dask worker, the job's ID and the worker's rank."""
        self.rank = rank
        self.size = 1  # the number of workers, which `connect` sets
        self.bytes_sent = 0
        self.round_trips = 0  # the number of exchanges so far
        self._worker = worker
        self._job_id = job
        self._is_stopped = is_stopped
        self._connections: dict[int, Any] = {}  # by the other worker's rank
        self._accepted: asyncio.Queue[None] = asyncio.Queue()  # an item per accepted connection
        self._listener: Any = None
        self._loop = asyncio.SelectorEventLoop()
        self._loop.call_later(CHECK_INTERVAL_SECONDS, self._cancel_if_stopped)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped = lambda: False  # closing must not be cancelled
        self._run(self._close())
        self._loop.close()

    def listen(self) -> str:
        """Start accepting connections, and return the address that the other workers should use."""
        return str(self._run(self._listen()))

    def connect(self, addresses: list[str]) -> None:
        """Connect to all other workers, given every worker's address by rank."""
        self.size = len(addresses)
        dask_timeout = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        try:
            self._run(asyncio.wait_for(self._connect(addresses), 2 * dask_timeout))
        except OSError as error:
            raise ConnectionError(
                f"The workers could not all connect to each other ({error!r}). They need a free "
                "port each, besides Dask's own: check the firewall between them."
            ) from error

    def exchange(self, outgoing: dict[int, bytes], sources: Iterable[int]) -> list[bytes]:
        """Send the `outgoing` messages by rank, and return one message from each of `sources`."""
        return list(self._run_exchange(self._exchange(outgoing, sources)))

    def exchange_into(self, rank: int, outgoing: memoryview, incoming: memoryview) -> None:
        """Send `outgoing` to one worker and fill `incoming` from it, like MPI's sendrecv.

        Both workers must know both sizes, and either size may be 0.
        """
        self._run_exchange(self._exchange_into(rank, outgoing, incoming))

    # Running the event loop

    def _run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Run the event loop until `coroutine` is done, and return its result."""
        try:
            return self._loop.run_until_complete(coroutine)
        except asyncio.CancelledError:
            raise Cancelled from None

    def _run_exchange(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Run and count an exchange. A broken connection raises `PeerDisconnectedError`."""
        self.round_trips += 1
        try:
            return self._run(coroutine)
        except OSError as error:
            raise PeerDisconnectedError(str(error)) from None

    def _cancel_if_stopped(self) -> None:
        """Cancel everything on the event loop if the job has stopped. It runs periodically."""
        if self._is_stopped():
            for task in asyncio.all_tasks():
                task.cancel()
        self._loop.call_later(CHECK_INTERVAL_SECONDS, self._cancel_if_stopped)

    # Opening and closing connections

    async def _listen(self) -> str:
        """Listen on a free port of the worker's own interface, and return the address."""
        scheme, _ = parse_address(self._worker.address)
        if scheme == "inproc":
            self._listener = await listen("inproc://", self._accept)
            return str(self._listener.contact_address)

        listen_host = get_address_host(self._worker.listen_address)
        listen_address = f"{scheme}://{unparse_host_port(listen_host, _ANY_FREE_PORT)}"
        security = self._worker.security.get_listen_args("worker")
        self._listener = await listen(listen_address, self._accept, **security)

        # Others may know the worker by another host than the one it listens on, such as 0.0.0.0.
        _, host_and_port = parse_address(self._listener.listen_address)
        _, port = parse_host_port(host_and_port)
        contact_host = get_address_host(self._worker.address)
        return f"{scheme}://{unparse_host_port(contact_host, port)}"

    async def _connect(self, addresses: list[str]) -> None:
        """Connect to the workers of lower rank, and wait for those of higher rank to connect."""
        await asyncio.gather(*(self._open(rank, addresses[rank]) for rank in range(self.rank)))
        for _ in range(self.rank + 1, self.size):
            await self._accepted.get()
        self._stop_listening()

    async def _open(self, rank: int, address: str) -> None:
        """Connect to one worker, and send a handshake that names the job and this worker's rank."""
        connection = await connect(address, **self._worker.connection_args)
        self._register(rank, connection)
        await connection.write({"job": self._job_id, "rank": self.rank})

    async def _accept(self, connection: Any) -> None:
        """Keep an incoming connection if its handshake names this job, and abort it otherwise."""
        try:
            handshake = await connection.read()
        except CommClosedError:
            return
        if isinstance(handshake, dict) and handshake.get("job") == self._job_id:
            self._register(handshake["rank"], connection)
            self._accepted.put_nowait(None)
        else:
            connection.abort()

    def _register(self, rank: int, connection: Any) -> None:
        # Serialize in this thread, since the event loop has nothing else to do meanwhile.
        connection.allow_offload = False
        self._connections[rank] = connection

        # Dask has Linux drop a connection whose data stays unsent for too long. But a worker that
        # is still compiling or computing reads nothing, so a large message must be able to wait.
        # Keepalive probes and the scheduler still detect a dead machine.
        stream = self._socket_stream(rank)
        if stream is not None and hasattr(socket, "TCP_USER_TIMEOUT"):
            with contextlib.suppress(OSError):  # a sandbox may lack the option
                stream.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 0)

    def _stop_listening(self) -> None:
        if self._listener is not None:
            self._listener.stop()
            self._listener = None

    async def _close(self) -> None:
        """Abort all connections, and finish whatever else is on the event loop."""
        self._stop_listening()
        for connection in self._connections.values():
            # An in-process connection notifies the other end's event loop, which may be closed.
            with contextlib.suppress(RuntimeError):
                connection.abort()
        other_tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in other_tasks:
            task.cancel()
        await asyncio.gather(*other_tasks, return_exceptions=True)

    # Exchanging messages

    def _socket_stream(self, rank: int) -> Any:
        """Return the Tornado stream under a TCP or TLS connection, or None for other protocols."""
        return getattr(self._connections[rank], "stream", None)

    async def _exchange(self, outgoing: dict[int, bytes], sources: Iterable[int]) -> list[bytes]:
        # A write only fills a buffer and never waits, so all workers can write before they read.
        for rank, message in outgoing.items():
            await self._connections[rank].write(message)
            self.bytes_sent += len(message)
        incoming = [await self._connections[rank].read() for rank in sources]

        # Flush the write buffers, since nothing is sent once the event loop stops.
        for rank in outgoing:
            stream = self._socket_stream(rank)
            if stream is not None and stream.writing():
                await stream.write(b"")
        return incoming

    async def _exchange_into(self, rank: int, outgoing: memoryview, incoming: memoryview) -> None:
        stream = self._socket_stream(rank)
        if stream is None:
            messages = {rank: bytes(outgoing)} if outgoing else {}
            sources = [rank] if incoming else []
            for message in await self._exchange(messages, sources):
                incoming[:] = message
            return

        # Use the socket directly. As a Dask message, the bytes would be copied several times,
        # each time into fresh pages.
        write_done = stream.write(outgoing)
        self.bytes_sent += len(outgoing)
        if incoming:
            await stream.read_into(incoming)
        await write_done
