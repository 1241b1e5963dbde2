"""A server on loopback that stands before MinIO, or in place of a service, and misbehaves as a test tells it to."""

import http.client
import random
import socket
import ssl
import struct
import sys
import threading
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_short: bool = False


RESET, STALL = "reset", "stall"


def refusal(status, code, message="", **headers):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
    return Reply(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    upstream: int

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def is_commit(self):
        return self.method == "PUT" and self.path.endswith("commit") and "/metadata/" not in self.path

    def forward(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.upstream)
        try:
            connection.request(self.method, self.target, self.body or None, self.headers)
            answer = connection.getresponse()
            return Reply(answer.status, answer.read(), {name.lower(): value for name, value in answer.getheaders()})
        finally:
            connection.close()

    def forward_and_lose_answer(self):
        self.forward()
        return RESET


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        size = int(headers.get("content-length", 0))
        request = Request(self.command, self.path, headers, self.rfile.read(size), self.server.upstream)
        self.close_connection = True
        if len(request.body) < size:
            return
        self.server.requests.append(request)
        reply = self.server.rule(request) or request.forward()
        if reply == STALL:
            self.rfile.read()  # Until the client gives up.
        elif reply == RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        else:
            self.answer(reply)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def answer(self, reply):
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            if name not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("content-length", len(reply.body))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body[: len(reply.body) // 2] if reply.cut_short else reply.body)
        self.close_connection = reply.cut_short


class Proxy(ThreadingHTTPServer):
    """`rule` takes each Request, and gives a Reply, RESET, STALL, or None to pass it on."""

    request_queue_size = 256

    def __init__(self, upstream=None, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.requests, self.rule = upstream, [], lambda request: None
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, *arguments):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(*arguments)

    def once(self, matches, act):
        """Acts on the first request that matches. Gives a list, which then holds it."""
        hit, lock = [], threading.Lock()

        def rule(request):
            with lock:
                if hit or not matches(request):
                    return None
                hit.append(request)
            return act(request)

        self.rule = rule
        return hit


def cut_short(request):
    reply = request.forward()
    reply.cut_short = True
    return reply


FAULTS = {
    "throttled": lambda request: refusal(503, "SlowDown"),
    "failed": lambda request: refusal(500, "InternalError"),
    "failed after its effect": lambda request: request.forward() and Reply(502),
    "reset": lambda request: RESET,
    "answer lost": Request.forward_and_lose_answer,
    "cut short": cut_short,
    "stalled": lambda request: STALL,
}


class Chaos:
    """A rule that spoils one request in ten, with each fault in turn. Stalls take a second, and so are few."""

    def __init__(self, seed, most_stalls=1):
        self.rng, self.lock, self.counts, self.most_stalls = (
            random.Random(seed),
            threading.Lock(),
            Counter(),
            most_stalls,
        )

    def __call__(self, request):
        with self.lock:
            if self.rng.random() > 0.1:
                return None
            kinds = [kind for kind in FAULTS if kind != "stalled" or self.counts[kind] < self.most_stalls]
            kind = min(self.rng.sample(kinds, len(kinds)), key=self.counts.__getitem__)
            self.counts[kind] += 1
        return FAULTS[kind](request)
