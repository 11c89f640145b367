"""Turns away what another site's page can send, and requests that are too large."""

import asyncio
import json
import re
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 1 << 20

# Any port, since a tunnel may change it.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


def refusal(status: int, detail: str) -> Response:
    # json escapes what UTF-8 cannot carry, and the detail may quote the request.
    return Response(json.dumps({"detail": detail}), status, media_type="application/json")


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        body = _check_headers(scope) or await _read_body(receive)
        if isinstance(body, Response):
            await body(scope, receive, send_with_headers)
            return
        unread = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, receive_again, send_with_headers)


async def _read_body(receive: Receive) -> bytes | Response:
    body = bytearray()
    # The server cancels what is still arriving when it ends.
    with suppress(asyncio.CancelledError):
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > MOST_BYTES:
                return refusal(413, f"The request is over {MOST_BYTES:,} bytes; send less.")
            if not message.get("more_body"):
                return bytes(body)
    return refusal(400, "The request was cut short.")


def _check_headers(scope: Scope) -> Response | None:
    headers = Headers(scope=scope)
    host, reading = headers.get("host", ""), scope["method"] in ("GET", "HEAD")
    if not _OWN_HOST.fullmatch(host):  # a name that an attacker has pointed at this machine
        return refusal(403, "The Host must be 127.0.0.1 or localhost.")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return refusal(403, "The Origin is another site, whose pages may not use this server.")
    # Images, scripts and frames come with no Origin. A link to the page does no harm.
    linked = reading and scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not linked:
        return refusal(403, "The request comes from another site's page.")
    # No page can send this type to another site without asking it first.
    kind = headers.get("content-type", "").partition(";")[0].strip().lower()
    if not reading and kind != "application/json":
        return refusal(415, "Send JSON, with the header Content-Type: application/json.")
    return None
