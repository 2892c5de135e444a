"""Receiving an upload's files, so that no household's slow or heavy uploads hold up another's."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect
from starlette.types import Message

from wattsplit.core.errors import InputError
from wattsplit.web.api.deps import SuppliedHousehold
from wattsplit.web.api.turns import Turns

STALLED_AFTER_S = 60.0
ARRIVING_PER_HOUSEHOLD = 4
_MOST_FILES = 1000
_LONGEST_NAME = 60  # characters, which stays within a file system's 255 bytes
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}, "minItems": 1}
_FORM = {"multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILES}, "required": ["file"]}}}
FILES_BODY = {"requestBody": {"required": True, "content": _FORM}}


async def _files(household: SuppliedHousehold, request: Request) -> AsyncIterator[list[UploadFile]]:
    """Read here and not by FastAPI, which would take in the whole body before it looks at the token."""
    turns: Turns = request.app.state.upload_turns
    own = turns.of(household.id)

    async def receive() -> Message:
        async with asyncio.timeout(STALLED_AFTER_S):
            return await request.receive()

    async with own.transfers:
        try:
            form = await Request(request.scope, receive).form(max_files=_MOST_FILES)
        except TimeoutError:
            raise HTTPException(408, f"the upload stalled for {STALLED_AFTER_S:.0f} s: send it again") from None
        except ClientDisconnect:
            raise HTTPException(400, "the upload was broken off") from None
        try:
            files = [file for file in form.getlist("file") if isinstance(file, UploadFile)]
            if not files:
                raise InputError("send the log as multipart/form-data, in a field called file")
            async with own.working, turns.workers:
                yield files
        finally:
            await form.close()


IncomingFiles = Annotated[list[UploadFile], Depends(_files, scope="function")]


@contextmanager
def saved(files: list[UploadFile]) -> Iterator[list[Path]]:
    """On disk for a while, in a folder that no message names."""
    with TemporaryDirectory(prefix="wattsplit-upload-") as folder:
        try:
            yield [_save(file, Path(folder, str(index))) for index, file in enumerate(files)]
        except InputError as error:
            if folder not in str(error):
                raise
            raise InputError(str(error).replace(folder, "")) from None


def _save(file: UploadFile, folder: Path) -> Path:
    """Under its own name, which may tell its phase, less all that could lead out of the folder."""
    name = re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", file.filename or "")[-1])[-_LONGEST_NAME:].lstrip(". ")
    folder.mkdir()
    path = folder / (name or "log")
    with path.open("wb") as copy:
        shutil.copyfileobj(file.file, copy)
    return path
