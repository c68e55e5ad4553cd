"""The routes that replace the live model."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from penchant.errors import ModelFileError
from penchant.server import limits
from penchant.server.http import schemas
from penchant.server.http.wire import answer, documented, query_of, refusal
from penchant.server.service import Service
from penchant.server.store.marked import scratch_file

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def add_deploys(app: FastAPI, service: Service) -> None:
    def outcome(notes: list[str]) -> Response:
        mark = service.writer.mark
        return answer({"model_id": mark.fit.model_id, "position": mark.position, "notes": notes})

    described = documented(schemas.DeployQuery, schemas.Deployed)
    described["openapi_extra"]["requestBody"] = {"required": True, "content": _FILE}

    @app.put("/v1/model", **described)
    async def deploy(request: Request) -> Response:
        """Move to the model file in the body, with no pause in serving. Answers once it is live."""
        force = query_of(request, schemas.DeployQuery).force
        with scratch_file(service.settings.state) as file:
            try:
                if not await _received(request, file):
                    most = f"{limits.MAX_MODEL_BYTES:,} bytes"
                    remedy = "Start a server with it as MODEL and --roll-out instead."
                    return refusal(413, f"The model is over {most}. {remedy}")
                return outcome(await run_in_threadpool(service.deploys.deploy, file, force))
            except ClientDisconnect:
                return refusal(400, "The upload was cut short. Send it again.")
            except ModelFileError as error:
                raise ModelFileError(str(error).replace(str(file), "The upload")) from None

    @app.post("/v1/model/rollback", response_model=schemas.Deployed)
    def rollback(request: Request) -> Response:
        """Return to the model before the last deploy, which first learns all that came since."""
        query_of(request, schemas.Query)
        return outcome(service.deploys.roll_back())


async def _received(request: Request, file: Path) -> bool:
    """Write the body to a file, unless it is too long."""
    if int(request.headers.get("content-length", 0)) > limits.MAX_MODEL_BYTES:
        return False
    with file.open("wb") as written:
        async for part in request.stream():
            if written.tell() + len(part) > limits.MAX_MODEL_BYTES:
                return False
            await run_in_threadpool(written.write, part)
    return True
