"""The HTTP side: the checks on every request, the routes, and the loop. Whatever touches the lab runs in a thread."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from mrclab.errors import BadInput, LabError
from mrclab.teaching.trace import trace
from mrclab.web.access import AccessPolicy
from mrclab.web.control import Attached, Control, NoLab
from mrclab.web.fabric import describe_fabric
from mrclab.web.metrics import exposition

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_MAX_BODY_BYTES = 4096
_KINDS = {str: "a string", int: "a whole number", float: "a number", bool: "true or false"}


class Fields:
    """A request's arguments."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def text(self, key: str) -> str:
        if (value := self.optional(key, str)) is None:
            raise BadInput(f"'{key}' is missing")
        return str(value)

    def optional(self, key: str, kind: type = str) -> Any:
        value = self._values.get(key)
        if value is not None and type(value) not in ((int, float) if kind is float else (kind,)):
            raise BadInput(f"'{key}' must be {_KINDS[kind]}")
        return value


Action = Callable[[Attached, Fields], object]


def _trace(attached: Attached, fields: Fields) -> object:
    plane, spine, ev = (fields.optional(key, int) for key in ("plane", "spine", "ev"))
    ends, faults = (fields.text("source"), fields.text("destination")), attached.faults()
    found = trace(attached.lab, *ends, plane, spine, ev=ev, ping=fields.optional("ping", bool))
    return found.as_json() | {"faults": faults}


def _start(attached: Attached, fields: Fields) -> object:
    source, destination = (fields.optional(key) or "" for key in ("source", "destination"))
    return {"id": attached.jobs.start(fields.text("kind"), source, destination, fields.optional("transport"))}


def _state(attached: Attached, fields: Fields) -> object:
    try:
        after_s = float(fields.optional("after") or "inf")
    except ValueError:
        raise BadInput("'after' must be a number") from None
    return attached.state(fields.optional("source"), fields.optional("destination"), after_s)


_QUERIES: dict[str, Action] = {
    "fabric": lambda attached, _: describe_fabric(attached.lab),
    "state": _state,
}
_COMMANDS: dict[str, Action] = {
    "fault": lambda attached, f: attached.fault(f.text("kind"), f.text("target"), f.optional("value")),
    "heal": lambda attached, f: attached.heal(f.optional("target"), f.optional("kind")),
    "edits": lambda attached, _: attached.edits(),
    "restore": lambda attached, f: attached.restore(f.text("digest")),
    "undo": lambda attached, _: attached.undo_restore(),
    "start": _start,
    "stop": lambda attached, f: attached.jobs.stop(f.optional("id", int)),
    "trace": _trace,
    "pace": lambda attached, f: attached.pace(f.optional("speed", float), f.optional("paused", bool)),
}


def make_app(control: Control, gate: AccessPolicy) -> web.Application:
    pages = {f"/{path.name}": path for path in _STATIC.iterdir() if path.suffix in _TYPES}
    pages["/"] = pages["/index.html"]
    app = web.Application(middlewares=[_guard(gate, set(pages))], client_max_size=_MAX_BODY_BYTES)

    async def page(request: web.Request) -> web.Response:
        path = pages[request.path]
        return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")

    async def metrics(request: web.Request) -> web.Response:
        def scrape() -> bytes:
            try:
                return exposition(control.attached())
            except NoLab:
                return exposition(None)

        return web.Response(body=await control.perform(scrape), headers={"Content-Type": "text/plain; version=0.0.4"})

    app.add_routes([web.get(url, page) for url in pages] + [web.get("/metrics", metrics)])
    app.add_routes(web.get(f"/api/{name}", _handler(control, action)) for name, action in _QUERIES.items())
    app.add_routes(web.post(f"/api/{name}", _handler(control, action)) for name, action in _COMMANDS.items())
    return app


def _handler(control: Control, action: Action) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            values = await request.json() if request.method == "POST" else request.query
        except (ValueError, LookupError, RecursionError):
            values = None
        if not isinstance(values, Mapping):
            raise BadInput("the body must be a JSON object")
        result = await control.perform(lambda: action(control.attached(), Fields(values)))
        return web.json_response({} if result is None else result)

    return handle


def _guard(gate: AccessPolicy, public: set[str]) -> Middleware:
    """The static files hold nothing about the lab, and a browser must load them before it can send the token."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        response: web.StreamResponse
        if not gate.knows_host(host):
            response = _refusal(403, "this server does not go by that name; see --allow-host")
        elif not gate.is_own_origin(request.headers.get("Origin"), host):
            response = _refusal(403, "requests from other sites are refused")
        elif request.path not in public and not gate.accepts(request.headers.get("Authorization", "")):
            response = _refusal(401, "the token is missing or wrong")
            response.headers["WWW-Authenticate"] = "Bearer"
        else:
            try:
                response = await handler(request)
            except LabError as error:
                status = 503 if isinstance(error, NoLab) else 400 if isinstance(error, BadInput) else 409
                response = _refusal(status, str(error))
        response.headers.update(_HEADERS)
        return response

    return guard


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server(socket.getaddrinfo(host, port, family)[0][4], family=family)
    except (OSError, UnicodeError) as error:
        errno = getattr(error, "errno", None) or 0
        cause = os.strerror(errno) if errno > 0 else "no such address"
        raise BadInput(f"cannot listen on {host}, port {port}: {cause}; choose another --host or --port") from None


def serve(listener: socket.socket, control: Control, gate: AccessPolicy, on_ready: Callable[[], None]) -> None:
    """Until a signal comes. Then it stops the page's traffic and heals the page's faults."""
    asyncio.run(_serve(listener, control, gate, on_ready))


async def _serve(listener: socket.socket, control: Control, gate: AccessPolicy, on_ready: Callable[[], None]) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    runner = web.AppRunner(make_app(control, gate), access_log=None, shutdown_timeout=5)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        on_ready()
        tasks = [
            asyncio.create_task(stop.wait()),
            *([asyncio.create_task(control.pacer.run())] if control.pacer else []),
        ]
        ended, others = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in others:
            task.cancel()
        ended.pop().result()
    finally:
        await runner.cleanup()
        await control.perform(control.close)
