"""A stand-in for a schema registry, on loopback. It has the part of Confluent's API that the tests need."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import unquote, urlsplit


class MockRegistry(ThreadingHTTPServer):
    """`login` is USER:PASSWORD, or None for any. While `status` is set, it answers every request with that."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.login: str | None = None
        self.status: int | None = None
        self.schemas: list[dict[str, Any]] = []
        self.subjects: dict[str, list[int]] = {}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def register(self, subject: str, schema: dict[str, Any]) -> dict[str, Any]:
        if schema not in self.schemas:
            self.schemas.append(schema)
        number, versions = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
        if number not in versions:
            versions.append(number)
        return {**schema, "id": number, "subject": subject, "version": versions.index(number) + 1}

    def answer(self, path: list[str], body: bytes) -> tuple[int, object]:
        match path:
            case ["subjects", subject, "versions"] if body:
                return 200, self.register(subject, json.loads(body))
            case ["subjects", subject, "versions", version] if subject in self.subjects:
                return 200, self.register(subject, self.schemas[self.subjects[subject][int(version) - 1] - 1])
            case ["schemas", "ids", number] if 0 < int(number) <= len(self.schemas):
                return 200, self.schemas[int(number) - 1]
            case ["schemas", "ids", _]:
                return 404, {"error_code": 40403, "message": "Schema not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class _Handler(BaseHTTPRequestHandler):
    server: MockRegistry

    def do_GET(self) -> None:
        registry, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        login = registry.login and f"Basic {base64.b64encode(registry.login.encode()).decode()}"
        answer: object = {}
        if registry.status or (login and self.headers.get("authorization") != login):
            status = registry.status or 401
        else:
            status, answer = registry.answer([unquote(part) for part in urlsplit(self.path).path.split("/")[1:]], body)

        text = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
