"""Where the report's pages join the application."""

from fastapi import APIRouter, FastAPI

from wattsplit.report.pages import assets, frame, household, operator, setup, sign_in

root_router = APIRouter(include_in_schema=False)
for _module in (assets, sign_in, household, setup, operator):
    root_router.include_router(_module.router)


def install(app: FastAPI) -> None:
    app.state.error_page = frame.error_page
