"""Who may use the console: a browser that has logged in, on the console's own pages."""

import secrets
from collections.abc import Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from doorward.console.pages import STATIC, notice

COOKIE = "doorward"
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Gate:
    """Stands before the whole application, which lives under `home`.

    A browser sends a cookie to every port of its host, and so to any other user's server on this machine. Ours is
    bound to `home`, which is random, so that no other server can ask for it.
    """

    def __init__(self, app: ASGIApp, home: str, origins: list[str], show_link: Callable[[str], None]) -> None:
        self._app, self._home, self._origins, self._show_link = app, home, origins, show_link
        self._sessions: set[str] = set()
        self._renew_link()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        headers = HEADERS | {"cache-control": "max-age=86400, immutable" if _is_static(request) else "no-store"}

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        await self._route(request)(scope, receive, send_with_headers)

    def _route(self, request: Request) -> ASGIApp:
        origin = f"{request.scope['scheme']}://{request.headers.get('host', '').lower()}"
        if origin not in self._origins:
            return notice(421, "Wrong address", "The console does not answer to this host name. See its --name option.")
        ours = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
        if not ours or request.headers.get("origin", origin) != origin:
            return notice(403, "Refused", "This request came from another site. Paste the link into the address bar.")
        path, session = request.scope["path"], request.cookies.get(COOKIE, "")
        if _is_static(request):
            return self._app
        if (request.method, path) == ("GET", "/login"):
            return self._log_in(request)
        if session not in self._sessions:
            return notice(401, "Log in", "Open the newest link that doorward console has printed.")
        if (request.method, path) == ("POST", f"{self._home}/logout"):
            self._sessions.remove(session)
            return RedirectResponse("/", 303)
        return self._app

    def _log_in(self, request: Request) -> Response:
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), self._token.encode()):
            return notice(401, "This link does not work", "Each works once. Open the newest that has been printed.")
        self._renew_link()
        self._sessions.add(session := secrets.token_urlsafe())
        response, secure = RedirectResponse(f"{self._home}/", 303), request.scope["scheme"] == "https"
        response.set_cookie(COOKIE, session, path=self._home, secure=secure, httponly=True, samesite="strict")
        return response

    def _renew_link(self) -> None:
        self._token = secrets.token_urlsafe(24)
        self._show_link(f"{self._origins[0]}/login?token={self._token}")


def _is_static(request: Request) -> bool:
    """Styles and scripts, which hold nothing about the door."""
    return bool(request.scope["path"].startswith(f"{STATIC}/"))
