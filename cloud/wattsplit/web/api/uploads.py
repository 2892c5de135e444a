"""Adding an old meter log to a household's history."""

import re
import shutil
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.datastructures import UploadFile

from wattsplit.core.clock import Clock
from wattsplit.core.errors import InputError
from wattsplit.core.span import DAY_MS
from wattsplit.core.timezones import check_timezone
from wattsplit.files import ReadOptions, read_log
from wattsplit.store import recordings
from wattsplit.store.database import now_ms
from wattsplit.web.api.deps import OwnHousehold, TheService

router = APIRouter(prefix="/households/{household_id}", tags=["upload and export"])

_MOST_FILES = 1000
_LONGEST_NAME = 60  # characters, which stays within a file system's 255 bytes
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}, "minItems": 1}
_FORM = {"multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILES}, "required": ["file"]}}}
# The readers' messages name the command line's options.
_OPTION_NAMES = {"--day-first": "day_first=true", "--month-first": "day_first=false"}


@dataclass(frozen=True)
class Upload:
    """What was read. Its analysis follows, and the summary is `pending` until then."""

    start: datetime
    end: datetime
    understood: list[str]


async def _files(household: OwnHousehold, request: Request) -> AsyncIterator[list[UploadFile]]:
    """Read here and not by FastAPI, which would take in the whole body before it looks at the token."""
    async with request.form(max_files=_MOST_FILES) as form:
        yield [file for file in form.getlist("file") if isinstance(file, UploadFile)]


@router.post("/uploads", status_code=202, openapi_extra={"requestBody": {"required": True, "content": _FORM}})
def upload_log(
    household: OwnHousehold,
    service: TheService,
    files: Annotated[list[UploadFile], Depends(_files)],
    column: Annotated[list[str] | None, Query(description="`[ROLE=]NAME[:UNIT]`", max_length=20)] = None,
    unit: Annotated[str | None, Query(description="W, kW, VA, kVA, Wh or kWh")] = None,
    timezone: Annotated[str | None, Query(description="Of times without an offset; by default the household's")] = None,
    day_first: Annotated[bool | None, Query(description="Whether 01/02 is the first of February")] = None,
) -> Upload:
    """Any log that `wattsplit analyze` reads. Time that the household already has data for counts once."""
    from wattsplit.extraction import extract  # numba is slow to load, and most API processes never need it

    if not files:
        raise InputError("send the log as multipart/form-data, in a field called file")
    options = ReadOptions(tuple(column or ()), unit, check_timezone(timezone or household.timezone), day_first)
    with TemporaryDirectory(prefix="wattsplit-upload-") as folder:
        paths = [_saved(file, Path(folder, str(index))) for index, file in enumerate(files)]
        try:
            log = read_log(paths, options)
        except InputError as error:
            raise InputError(_for_the_web(str(error), folder)) from None
    recording = extract(log.series)
    extent, clock = recording.extent(), Clock(household.timezone)
    if extent is None:
        raise InputError("the log has no readings")
    if extent.end_ms > now_ms() + DAY_MS:
        raise InputError(f"the log runs into the future, until {clock.moment(extent.end_ms):%Y-%m-%d}: check its dates")
    with service.database.write() as db:
        recordings.add_upload(db, household.id, recording, paths[0].name)
    understood = [_for_the_web(line, folder) for line in log.understood]
    return Upload(clock.moment(extent.start_ms), clock.moment(extent.end_ms), understood)


def _saved(file: UploadFile, folder: Path) -> Path:
    """Under its own name, which may tell its phase, less all that could lead out of the folder."""
    name = re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", file.filename or "")[-1])[-_LONGEST_NAME:].lstrip(". ")
    folder.mkdir()
    path = folder / (name or "log")
    with path.open("wb") as saved:
        shutil.copyfileobj(file.file, saved)
    return path


def _for_the_web(message: str, folder: str) -> str:
    message = re.sub(re.escape(folder) + r"[/\\]\d+[/\\]", "", message)
    return re.sub(r"--[a-z][a-z-]+", lambda flag: _OPTION_NAMES.get(flag[0], f"the option {flag[0][2:]}"), message)
