"""The routes, and their description in OpenAPI."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any, NoReturn

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from textgauge.core.version import __version__
from textgauge.render import results
from textgauge.render.html import environment, policy_hash
from textgauge.server import prometheus, schemas
from textgauge.server.admission import EXPLAINED_CHARACTERS, Refusal
from textgauge.server.exchange import Middleware, exchange
from textgauge.server.service import Service
from textgauge.server.state import State

_REFUSALS = {
    401: "The token is missing or wrong.",
    403: "With no token: a page of another site, or a name that the server does not answer to.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The body is not declared to be JSON.",
    422: "The body cannot be used, or asks for too much.",
    429: "The queue is full.",
    500: "A model or an LLM's endpoint failed.",
    503: "The server is loading or stopping.",
}
_RETRY = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}
_SECURED: dict[str, Any] = {"security": [{"token": []}]}


def make_app(state: State) -> FastAPI:
    """The routes of a server in that state."""
    # Swagger's and ReDoc's pages run scripts from another site, which would be handed the token.
    app = FastAPI(title="textgauge", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    secured = _SECURED if state.access.token else {}
    html, policy = _page(needs_token=bool(state.access.token), most_characters=state.limits.size)

    def post(name: str, asked: type[BaseModel], answer: type[BaseModel], **more: Any) -> Callable[[Any], Any]:
        # The routes read their own bodies, since FastAPI would parse one before the queue could refuse it.
        body = {"required": True, "content": {"application/json": {"schema": _schema(asked, state.served.labels)}}}
        return app.post(
            f"/v1/{name}",
            operation_id=name,
            responses={200: {"model": answer, **more}, **_refusals(*_REFUSALS)},
            openapi_extra={"requestBody": body, **secured},
        )

    @post("score", schemas.ScoreRequest, schemas.ScoreResponse)
    async def score(request: Request) -> Response:
        """Score rows."""
        return await exchange(state, "score", request, lambda service, body: _json(service.score(body)))

    @post("explain", schemas.ExplainRequest, schemas.ExplainResponse, content={"text/html": {}})
    async def explain(request: Request) -> Response:
        """Find what a candidate added and left out. With `Accept: text/html`, as a piece of a page."""

        def work(service: Service, body: bytes) -> Response:
            explained = service.explain(body)
            if request.headers.get("accept") == "text/html":
                return HTMLResponse(results.as_html(explained))
            return _json(explained.summary)

        return await exchange(state, "score", request, work)

    @post("rerank", schemas.RerankRequest, schemas.RerankResponse)
    async def rerank(request: Request) -> Response:
        """Choose the best of each row's candidates."""
        return await exchange(state, "score", request, lambda service, body: _json(service.rerank(body)))

    if state.served.policy:

        @post("gate", schemas.GateRequest, schemas.GateResponse)
        async def gate(request: Request) -> Response:
            """Accept or reject rows by the server's policy."""
            return await exchange(state, "gate", request, lambda service, body: _json(service.gate(body)))

    @app.get("/health", operation_id="health", responses={200: {"model": schemas.Status}, **_refusals(403)})
    async def health() -> Response:
        """Whether the process is alive."""
        return _json({"status": "ok"})

    @app.get("/ready", operation_id="ready", responses={200: {"model": schemas.Status}, **_refusals(403, 503)})
    async def ready() -> Response:
        """Whether it accepts work."""
        state.scorer_set()
        return _json({"status": "ok"})

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        return Response(state.meters.text(), media_type=prometheus.CONTENT_TYPE)

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return HTMLResponse(html, headers={"Content-Security-Policy": policy})

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> NoReturn:
        gating = request.scope["path"] == "/v1/gate" and not state.served.policy
        remedy = "Start the server with --policy FILE." if gating else "/openapi.json lists the routes."
        problem = f"There is no route {request.method} {request.scope['path'][:200]}."
        raise Refusal(error.status_code, f"{problem} {remedy}", error.headers)

    if secured:
        app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    app.add_middleware(Middleware, state=state, paths={getattr(route, "path", "") for route in app.routes})
    return app


def _json(answer: object) -> Response:
    return Response(schemas.encoded(answer), media_type="application/json")


def _refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {
        status: {"model": schemas.Error, "description": _REFUSALS[status]}
        | ({"headers": _RETRY} if status in (429, 503) else {})
        for status in statuses
    }


def _schema(asked: type[BaseModel], labels: list[str]) -> dict[str, Any]:
    """A request's schema, with the names of this server's metrics, which is how a client learns them."""
    schema = asked.model_json_schema()
    if names := schema["properties"].get("metrics"):
        names["anyOf"][0]["items"] = {"type": "string", "enum": labels}
    return schema


def _page(*, needs_token: bool, most_characters: int) -> tuple[str, str]:
    """The HTML of the page at `/`, and a Content-Security-Policy under which only its own script runs.

    `most_characters` is the server's limit on any request.
    """
    template, script = (
        files(__package__).joinpath(f"templates/page.{suffix}").read_text(encoding="utf-8") for suffix in ("html", "js")
    )
    policy = (
        f"default-src 'none'; script-src {policy_hash(script)}; style-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    limit = min(most_characters, EXPLAINED_CHARACTERS)
    html = (
        environment().from_string(template).render(script=script, policy=policy, needs_token=needs_token, limit=limit)
    )
    # A browser takes this last rule only from a header.
    return html.lstrip(), f"{policy}; frame-ancestors 'none'"
