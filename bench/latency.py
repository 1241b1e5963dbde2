"""A relay on loopback that makes each HTTP request wait, and counts them. It runs in a process of its own, and passes
bytes on as they come, so it costs every engine the same."""

import multiprocessing
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import c_long
from multiprocessing.sharedctypes import Synchronized
from typing import NamedTuple

DELAY_SECONDS = 0.02
BUFFER_BYTES = 1 << 20


class Relay(NamedTuple):
    port: int
    requests: "Synchronized[int]"


def _pass_on(client: socket.socket, port: int, requests: "Synchronized[int]") -> None:
    answered = threading.Event()  # What the client sends after an answer is a new request.
    answered.set()

    def pump(source: socket.socket, sink: socket.socket) -> None:
        block = memoryview(bytearray(BUFFER_BYTES))
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while size := source.recv_into(block):
                if source is not client:
                    answered.set()
                elif answered.is_set():
                    answered.clear()
                    with requests.get_lock():
                        requests.value += 1
                    time.sleep(DELAY_SECONDS)
                sink.sendall(block[:size])
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    with client, socket.create_connection(("127.0.0.1", port)) as server:
        answers = threading.Thread(target=pump, args=(server, client))
        answers.start()
        pump(client, server)
        answers.join()


def _serve(listener: socket.socket, port: int, requests: "Synchronized[int]") -> None:
    while True:
        threading.Thread(target=_pass_on, args=(listener.accept()[0], port, requests), daemon=True).start()


@contextmanager
def slow_relay(port: int) -> Iterator[Relay]:
    context = multiprocessing.get_context("spawn")
    requests = context.Value(c_long)
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        process = context.Process(target=_serve, args=(listener, port, requests), daemon=True)
        process.start()
        try:
            yield Relay(listener.getsockname()[1], requests)
        finally:
            process.kill()
            process.join()
