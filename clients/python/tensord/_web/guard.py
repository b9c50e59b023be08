"""Keeps other users and other web sites out.

There is no cookie, because a browser would send it to every port of this host. The page's own files
hold no data and are open; all else needs the token in a header, which no other site can send.
"""

import hmac
import re

from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since a tunnel may change it.
_LOOPBACK = re.compile(rb"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    b"media-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    b"frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = dict(scope["headers"])
        # A site can point its own name at 127.0.0.1, but it cannot change this header.
        if not _LOOPBACK.fullmatch(headers.get(b"host", b"")):
            return PlainTextResponse("expected the host localhost or 127.0.0.1", 403)
        if scope["path"] == "/" or scope["path"].startswith("/static/"):
            return None
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and hmac.compare_digest(token, self._token):
            return None
        return PlainTextResponse(
            "expected the header 'Authorization: Bearer TOKEN', with the token that tensorctl web "
            "printed",
            401,
            {"WWW-Authenticate": "Bearer"},
        )
