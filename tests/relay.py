"""A TCP relay on loopback, which records what clients send to a server of the tests, and can play its failures."""

import contextlib
import socket
import socketserver
import threading
from collections.abc import Callable
from typing import Self


class Relay(socketserver.ThreadingTCPServer):
    """`mode` is "pass", "close", "hang", "garble" or "trickle". `on_request` sees each piece before it is passed on,
    and cuts the connection by returning False."""

    daemon_threads = True

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.target_port = self.server_address[1], target_port
        self.mode = "pass"
        self.sent = bytearray()
        self.connections = 0
        self.on_request: Callable[[bytes], bool] = lambda _: True
        self.closed = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        relay = self.server
        relay.connections += 1
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", relay.target_port)) as target:
            for end in (target, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pass_replies, args=(target,), daemon=True).start()
            while (piece := self.request.recv(1 << 20)) and relay.mode == "pass" and relay.on_request(piece):
                relay.sent += piece
                target.sendall(piece)
            if piece:
                self.fail(relay.mode, is_http=piece[:1].isalpha())
            target.shutdown(socket.SHUT_RDWR)

    def pass_replies(self, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while piece := target.recv(1 << 20):
                self.request.sendall(piece)
            self.request.shutdown(socket.SHUT_RDWR)

    def fail(self, mode: str, is_http: bool) -> None:
        if mode == "hang":
            self.server.closed.wait()
        elif mode == "garble":
            self.request.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\n<html>")
        elif mode == "trickle":
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if is_http else b"\x80\x01\x00\x02\x00\x01\x00\x00")
            while not self.server.closed.wait(0.1):
                self.request.sendall(b" ")
