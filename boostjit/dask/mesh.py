"""Connections between every two workers of a job, with the cluster's own protocol and security.

They belong to an event loop that runs only while the training waits for them. Going through the
worker's own loop would cost two changes of thread for each message.
"""

import asyncio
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

from boostjit._jit.compiling import Abandoned

WATCH_SECONDS = 0.1


class PeerLost(ConnectionError):
    """Another worker has gone, or has failed and has the reason."""


class Mesh:
    """A context manager. Any wait ends in `Abandoned` soon after `is_stopped()` turns true."""

    def __init__(self, worker: Any, job: str, rank: int, is_stopped: Callable[[], bool]) -> None:
        self.rank, self.size = rank, 1
        self.bytes_sent = self.round_trips = 0
        self._worker, self._job, self._is_stopped = worker, job, is_stopped
        self._loop = asyncio.SelectorEventLoop()
        self._comms: dict[int, Any] = {}
        self._arrivals: asyncio.Queue[None] = asyncio.Queue()
        self._listener: Any = None
        self._loop.call_later(WATCH_SECONDS, self._watch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped = lambda: False
        self._run(self._close())
        self._loop.close()

    def listen(self) -> str:
        """Return an address for the others, on the interface that the worker itself listens on."""
        return str(self._run(self._listen()))

    def connect(self, addresses: list[str]) -> None:
        """Call the workers of lower rank, and wait for the calls of the others."""
        self.size = len(addresses)
        seconds = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        try:
            self._run(asyncio.wait_for(self._connect(addresses), 2 * seconds))
        except OSError as error:
            raise ConnectionError(
                f"The workers could not all connect to each other ({error!r}). They need a free "
                "port each, besides Dask's own: check the firewall between them."
            ) from error

    def trade(self, outgoing: dict[int, bytes], sources: Iterable[int]) -> list[bytes]:
        """Send messages to some ranks, and return one from each of `sources`."""
        return list(self._meet(self._trade(outgoing, sources)))

    def trade_into(self, rank: int, outgoing: memoryview, incoming: memoryview) -> None:
        """Trade bytes with one rank, who knows how many. Either direction may have none."""
        self._meet(self._trade_into(rank, outgoing, incoming))

    def _meet(self, work: Coroutine[Any, Any, Any]) -> Any:
        self.round_trips += 1
        try:
            return self._run(work)
        except OSError as error:
            raise PeerLost(str(error)) from None

    def _run(self, work: Coroutine[Any, Any, Any]) -> Any:
        try:
            return self._loop.run_until_complete(work)
        except asyncio.CancelledError:
            raise Abandoned from None

    def _watch(self) -> None:
        if self._is_stopped():
            for task in asyncio.all_tasks():
                task.cancel()
        self._loop.call_later(WATCH_SECONDS, self._watch)

    async def _listen(self) -> str:
        scheme = parse_address(self._worker.address)[0]
        if scheme == "inproc":
            self._listener = await listen("inproc://", self._greet)
            return str(self._listener.contact_address)
        interface = unparse_host_port(get_address_host(self._worker.listen_address), 0)
        security = self._worker.security.get_listen_args("worker")
        self._listener = await listen(f"{scheme}://{interface}", self._greet, **security)
        port = parse_host_port(parse_address(self._listener.listen_address)[1])[1]
        return f"{scheme}://{unparse_host_port(get_address_host(self._worker.address), port)}"

    async def _greet(self, comm: Any) -> None:
        try:
            hello = await comm.read()
        except CommClosedError:
            return
        if isinstance(hello, dict) and hello.get("job") == self._job:
            self._keep(hello["rank"], comm)
            self._arrivals.put_nowait(None)
        else:
            comm.abort()

    async def _connect(self, addresses: list[str]) -> None:
        async def call(rank: int) -> None:
            self._keep(rank, await connect(addresses[rank], **self._worker.connection_args))
            await self._comms[rank].write({"job": self._job, "rank": self.rank})

        await asyncio.gather(*map(call, range(self.rank)))
        for _ in range(self.rank + 1, self.size):
            await self._arrivals.get()
        self._stop_listening()

    def _keep(self, rank: int, comm: Any) -> None:
        comm.allow_offload = False  # this loop has nothing else to do meanwhile
        self._comms[rank] = comm

    async def _trade(self, outgoing: dict[int, bytes], sources: Iterable[int]) -> list[bytes]:
        for rank, message in outgoing.items():
            await self._comms[rank].write(message)  # which only fills a buffer, and never waits
            self.bytes_sent += len(message)
        incoming = [await self._comms[rank].read() for rank in sources]
        for rank in outgoing:  # whatever is still in a buffer would stay there once the loop stops
            stream = getattr(self._comms[rank], "stream", None)
            if stream is not None and stream.writing():
                await stream.write(b"")
        return incoming

    async def _trade_into(self, rank: int, outgoing: memoryview, incoming: memoryview) -> None:
        stream = getattr(self._comms[rank], "stream", None)
        if stream is None:  # neither TCP nor TLS
            messages = {rank: bytes(outgoing)} if outgoing else {}
            for message in await self._trade(messages, [rank] if incoming else []):
                incoming[:] = message
            return
        # Wrapping the bytes as a message would copy them several times, each into fresh pages.
        sent = stream.write(outgoing)
        self.bytes_sent += len(outgoing)
        if incoming:
            await stream.read_into(incoming)
        await sent

    def _stop_listening(self) -> None:
        if self._listener is not None:
            self._listener.stop()
            self._listener = None

    async def _close(self) -> None:
        self._stop_listening()
        for comm in self._comms.values():
            try:
                comm.abort()
            except RuntimeError:  # within one process it calls on the other end's closed loop
                continue
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
