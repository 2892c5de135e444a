"""The web application.

A module of `api` may have a `router`, served under /api/v1, a `root_router`, and `install(app)` for anything else.
"""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType
from urllib.parse import urlsplit

from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware

from wattsplit import api
from wattsplit.api import errors
from wattsplit.api.guard import Guard
from wattsplit.service.context import Service
from wattsplit.service.rates import RateLimit
from wattsplit_shared import VERSION

_REFUSALS_PER_MINUTE = 600


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="wattsplit",
        version=VERSION,
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        responses=errors.RESPONSES,
    )
    app.state.service, app.state.error_page = service, None
    app.state.requests = RateLimit(service.config.requests_per_minute)
    app.state.refusals = RateLimit(_REFUSALS_PER_MINUTE)
    errors.add_handlers(app)
    app.add_middleware(GZipMiddleware, compresslevel=3)
    app.add_middleware(Guard, prefix=urlsplit(service.config.public_url).path.rstrip("/"))
    for module in _modules():
        if hasattr(module, "router"):
            app.include_router(module.router, prefix="/api/v1")
        if hasattr(module, "root_router"):
            app.include_router(module.root_router)
        if hasattr(module, "install"):
            module.install(app)
    return app


def _modules() -> Iterator[ModuleType]:
    for module in pkgutil.iter_modules(api.__path__):
        yield importlib.import_module(f"{api.__name__}.{module.name}")
