"""Puts the routes together and serves them."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from tensord import Client, ConnectionError, Error, NotFoundError
from tensord._web import buffers, encoding, listings, series
from tensord._web.changes import Changes
from tensord._web.guard import Guard

Query = Callable[[Client, QueryParams], Any]

_QUERIES: dict[str, Query] = {
    "runs": listings.runs,
    "named-runs": listings.named_runs,
    "matching-runs": listings.matching_runs,
    "buffers": listings.buffers,
    "named-buffers": listings.named_buffers,
    "series": series.compare,
    "layouts": series.layouts,
    "rows": buffers.rows,
    "row": buffers.row,
    "histogram": buffers.histogram,
}
_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_PRELOADED = ("shell", "charts")
_BEAT_SECONDS = 2
_LONGEST_REQUEST = 1 << 20  # a query may hold 200 names


def serve(client: Client, listener: socket.socket, token: str) -> None:
    """Runs until KeyboardInterrupt, which it lets through."""
    config = uvicorn.Config(
        Guard(_application(client), token),
        loop="asyncio",
        http="h11",
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        h11_max_incomplete_event_size=_LONGEST_REQUEST,
    )
    # Nothing is written, so there is nothing to finish. On the main thread uvicorn would take over
    # Ctrl-C and wait for every open stream.
    thread = threading.Thread(target=uvicorn.Server(config).run, args=([listener],), daemon=True)
    thread.start()
    try:
        thread.join()
    except KeyboardInterrupt:
        logging.disable()  # a request that comes while Python exits fails, which is no news
        raise


def _application(client: Client) -> Starlette:
    changes = Changes(client)

    async def stream(_: Request) -> Response:
        return StreamingResponse(changes.lines(_BEAT_SECONDS), media_type="application/x-ndjson")

    def metrics(_: Request) -> Response:
        from tensord._web import prometheus  # slow to import, and the page does not need it

        return Response(prometheus.exposition(client), media_type=prometheus.MEDIA_TYPE)

    routes = [
        *_page_routes(),
        *(_query_route(client, name, query) for name, query in _QUERIES.items()),
        Route("/api/changes", stream),
        Route("/metrics", metrics),
    ]
    return Starlette(routes=routes, exception_handlers={Error: _refusal})


def _query_route(client: Client, name: str, query: Query) -> Route:
    # Starlette's own threads would do, but take longer to import than the first query to answer.
    async def endpoint(request: Request) -> Response:
        text = await asyncio.to_thread(lambda: encoding.dumps(query(client, request.query_params)))
        return Response(text, media_type="application/json")

    return Route(f"/api/{name}", endpoint)


def _page_routes() -> list[Route]:
    files = {
        f"static/{path.relative_to(_STATIC)}": path
        for path in sorted(_STATIC.rglob("*"))
        if path.suffix in _MEDIA_TYPES
    }
    # Without these the browser would find the modules one level of imports at a time.
    preloads = "".join(
        f'<link rel="modulepreload" href="{url}" />'
        for url, path in files.items()
        if path.parent.name in _PRELOADED
    )
    index = (_STATIC / "index.html").read_text("utf-8").replace("<!-- preloads -->", preloads)

    async def page(_: Request) -> Response:
        return Response(index, media_type="text/html")

    async def static(request: Request) -> Response:
        if (path := files.get(f"static/{request.path_params['name']}")) is None:
            return PlainTextResponse("Not Found", 404)
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])

    return [Route("/", page), Route("/static/{name:path}", static)]


async def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, ConnectionError):
        return PlainTextResponse(str(error), 503)
    return PlainTextResponse(str(error), 404 if isinstance(error, NotFoundError) else 400)
