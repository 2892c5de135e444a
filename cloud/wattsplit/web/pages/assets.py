"""Scripts and styles, all from this service, and the API's documentation."""

import gzip
import hashlib
from functools import cache
from importlib import resources

from fastapi import APIRouter, HTTPException, Request, Response

from wattsplit.web.pages.frame import respond
from wattsplit.web.report.rendering import STATIC

router = APIRouter()
_MEDIA_TYPES = {"js": "text/javascript", "css": "text/css"}


@cache
def _files() -> dict[str, bytes]:
    paths = [*STATIC.rglob("*"), *resources.files("fastapi_swagger.resources").iterdir()]
    return {path.name: path.read_bytes() for path in paths if path.name.rpartition(".")[2] in _MEDIA_TYPES}


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_files()[name], compresslevel=6)


@cache
def _tag(name: str) -> str:
    return f'W/"{hashlib.sha256(_files()[name]).hexdigest()[:16]}"'


# A route, because a mount is not found behind a proxy that strips its prefix.
@router.get("/static/{name}")
def static_file(request: Request, name: str) -> Response:
    if name not in _files():
        raise HTTPException(404, "there is no such file")
    headers = {"ETag": _tag(name), "Cache-Control": "no-cache", "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == _tag(name):
        return Response(status_code=304, headers=headers)
    media_type = _MEDIA_TYPES[name.rpartition(".")[2]]
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_compressed(name), headers={**headers, "Content-Encoding": "gzip"}, media_type=media_type)
    return Response(_files()[name], headers=headers, media_type=media_type)


@router.get("/api/v1/docs")
def api_docs(request: Request) -> Response:
    return respond(request, "api_docs.html")
