"""Serves one model's page to this machine's own browser."""

import json
import os
import secrets
import sys
import threading
import webbrowser
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any, Unpack

from bnet.editor.view.session import Session, entries_of
from bnet.errors import BnetError, DataError
from bnet.files import PathLike
from bnet.inference import Given, Options, scenario
from bnet.model.names import Names

_MOST_REQUEST_BYTES = 2**23
_PAGE = {
    "": ("index.html", "text/html"),
    "viewer.css": ("viewer.css", "text/css"),
    **{
        f"{name}.js": (f"{name}.js", "text/javascript")
        for name in ("viewer", "boxes", "camera", "panel")
    },
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Viewer(ThreadingHTTPServer):
    """`url` holds a secret, so that other accounts on this machine cannot read the model."""

    def __init__(self, session: Session, opening: dict[str, Any], port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            reason = getattr(error, "strerror", error)
            raise DataError(f"cannot listen on port {port}: {reason}") from None
        self.prefix = f"/{secrets.token_urlsafe(12)}/"
        self.hosts = [f"{host}:{self.server_port}" for host in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}{self.prefix}"
        self.session, self.lock = session, threading.Lock()
        self.actions: dict[str, Callable[[Any], object]] = {
            "opening": lambda _: opening,
            "state": session.state,
            "details": session.details,
            "picture": session.picture,
        }

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is the user's."""

    def _send(self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain") -> None:
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        closing = {} if status is HTTPStatus.OK else {"Connection": "close"}
        for name, value in (own | closing | _HEADERS).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _resource(self) -> str | None:
        """What is asked for, if the request comes from our own page."""
        host, prefix = self.headers.get("Host"), self.server.prefix
        is_ours = (
            host in self.server.hosts
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and secrets.compare_digest(self.path[: len(prefix)].encode(), prefix.encode())
        )
        return self.path[len(prefix) :] if is_ours else None

    def do_GET(self) -> None:
        if (resource := self._resource()) is None:
            self._send(HTTPStatus.FORBIDDEN, b"Open the address that `bnet view` printed.\n")
        elif resource == "stamp":
            self._send(HTTPStatus.OK, self.server.session.stamp().encode())
        elif resource in _PAGE:
            name, kind = _PAGE[resource]
            self._send(HTTPStatus.OK, files(__package__).joinpath("page", name).read_bytes(), kind)
        else:
            self._send(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        resource, length = self._resource(), self.headers.get("Content-Length", "")
        if resource is None or resource not in self.server.actions:
            return self._send(HTTPStatus.FORBIDDEN if resource is None else HTTPStatus.NOT_FOUND)
        if not (length.isdecimal() and len(length) < 9 and int(length) <= _MOST_REQUEST_BYTES):
            return self._send(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        try:
            request = json.loads(self.rfile.read(int(length)))
            with self.server.lock:
                reply = self.server.actions[resource](request)
        except BnetError as error:
            reply = {"error": str(error)}
        except (ValueError, KeyError, TypeError, RecursionError):
            return self._send(HTTPStatus.BAD_REQUEST)
        return self._send(HTTPStatus.OK, json.dumps(reply).encode(), "application/json")


def view(
    path: PathLike,
    given: Given = None,
    *,
    params: Mapping[str, float | str] | None = None,
    around: Names = None,
    depth: int = 1,
    port: int = 0,
    browser: bool = True,
    **options: Unpack[Options],
) -> Viewer:
    """Start serving a model's page in the background. The result has `url` and `close()`."""
    budget = {key: options.get(key) for key in ("max_memory", "max_operations")}
    session = Session(os.fspath(path), around, depth, budget)
    values = {name: str(value) for name, value in (params or {}).items()}
    opening = {
        "findings": entries_of(scenario(session.board(values).network, given, **options)),
        "parameters": [[name, v, session.written.parameters[name]] for name, v in values.items()],
    }
    viewer = Viewer(session, opening, port)
    threading.Thread(target=viewer.serve_forever, args=(0.1,), daemon=True).start()
    if browser:
        webbrowser.open(viewer.url)
    return viewer
