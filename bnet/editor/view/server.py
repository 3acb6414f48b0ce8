"""Serves one model's page to this machine's own browser."""

import json
import os
import secrets
import sys
import threading
import webbrowser
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha256
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Unpack

from bnet.arguments import whole
from bnet.drawing.cards import has_conditions
from bnet.drawing.page.board import Json, entries_of, html, sources
from bnet.editor.view.session import Session
from bnet.errors import BnetError, DataError, ModelError, note
from bnet.files import PathLike, write_file
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given
from bnet.inference import scenario
from bnet.model.names import Names
from bnet.storage import Paths, file_names
from bnet.syntax.grammar import cache_path

_MOST_REQUEST_BYTES = 2**23
_TAGS = '<link rel="stylesheet" href="page.css">\n<script type="module" src="live.js"></script>'
_KINDS = {"": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class _Keeper:
    """Keeps a model's latest scene in the user's cache folder, to offer it after a restart."""

    def __init__(self, model: str) -> None:
        self.path = cache_path(f"view-{sha256(os.fsencode(model)).hexdigest()[:16]}.json")
        self.earlier: Json | None = None
        with suppress(OSError, ValueError), open(self.path or "", encoding="utf-8") as stream:
            self.earlier = json.load(stream)

    def keep(self, scene: Json) -> Json:
        with suppress(OSError, DataError):
            if self.path and any(scene.values()):
                write_file(self.path, json.dumps(scene).encode())
            elif self.path:
                os.remove(self.path)
        return {}


class Viewer(ThreadingHTTPServer):
    """A running server. `url` is its address, and `close()` stops it.

    The address holds a secret, so that other accounts on this machine cannot read the model.
    """

    def __init__(self, session: Session, opening: Callable[[Json], Json], port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            reason = getattr(error, "strerror", error)
            raise DataError(f"cannot listen on port {port}: {reason}") from None
        self.prefix = f"/{secrets.token_urlsafe(12)}/"
        self.hosts = [f"{host}:{self.server_port}" for host in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}{self.prefix}"
        self.session, self.files = session, {"": html(_TAGS), **sources()}
        keeper = _Keeper(session.file.path)
        self.actions: dict[str, Callable[[Json], Json]] = {
            "opening": lambda request: opening(request) | {"earlier": keeper.earlier},
            "keep": keeper.keep,
            "answer": session.answer,
            "advice": session.advice,
            "details": session.details,
            "picture": session.picture,
        }

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def close(self) -> None:
        """Stop serving, and free the port."""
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
        elif resource in self.server.files:
            kind = _KINDS[os.path.splitext(resource)[1]]
            self._send(HTTPStatus.OK, self.server.files[resource].encode(), kind)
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
            reply = self.server.actions[resource](request)
        except BnetError as error:
            reply = {"refusal": str(error)}
        except (ValueError, KeyError, TypeError, RecursionError):
            return self._send(HTTPStatus.BAD_REQUEST)
        return self._send(HTTPStatus.OK, json.dumps(reply).encode(), "application/json")


def view(
    path: PathLike,
    given: Given = None,
    *,
    params: Mapping[str, float | str] | None = None,
    with_files: Paths = (),
    around: Names = None,
    depth: int = 1,
    port: int = 0,
    browser: bool = True,
    **options: Unpack[Options],
) -> Viewer:
    """Start serving a model's page in the background. Saving the file reloads the page.

    Args:
        path: The model's file. If it has a fault, the page shows that until it is mended.
        given: The findings that the page opens with, as for `query`.
        params: The parameter values that it opens with.
        with_files: More files of an Open-PSA model.
        around: Show only these nodes and their neighbours.
        depth: How many edges away a neighbour may be.
        port: The port on this machine; 0 takes any free one.
        browser: Open the page in the default browser.
        options: `likelihood`, `do`, `max_memory` and `max_operations`, as for `query`.

    >>> viewer = bnet.view("networks/screening.bn", {"Test": "positive"}, browser=False)
    >>> viewer.url.startswith("http://127.0.0.1:")
    True
    >>> viewer.close()
    """
    depth, port = whole(depth, "depth"), whole(port, "port")
    budget: Options = {
        "max_memory": options.get("max_memory"),
        "max_operations": options.get("max_operations"),
    }
    session = Session(os.fspath(path), around, depth, budget, file_names(with_files))
    values = {name: str(value) for name, value in (params or {}).items()}

    @cache
    def scene() -> Json:
        variant = session.variant(values)
        # Without findings there is nothing to read, and so no reason for a refusal.
        is_asked = has_conditions(given, options)
        return {
            "findings": entries_of(scenario(variant.network, given, **options)) if is_asked else [],
            "parameters": [(n, v, variant.written.parameters[n]) for n, v in values.items()],
            "pins": [],
        }

    def opening(_: Json) -> Json:
        session.written()
        try:
            return {"scene": scene()}
        except BnetError as error:
            empty: Json = {"findings": [], "parameters": [], "pins": []}
            return {"scene": empty, "hint": {"text": error.text}}

    if session.file.fault is None:
        scene()
    elif isinstance(session.file.fault, ModelError):
        note("the file has a fault, which the page shows until it is mended")
    else:
        raise session.file.fault
    viewer = Viewer(session, opening, port)
    threading.Thread(target=viewer.serve_forever, args=(0.1,), daemon=True).start()
    if browser:
        webbrowser.open(viewer.url)
    return viewer
