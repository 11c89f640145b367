"""The routes of the REST API, and the page."""

import mimetypes
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from axoncore.data import Dataset
from axoncore.model.errors import AxoncoreError, LinkError, ToolError

from . import messages
from .description import sample_message
from .guard import Guard, refusal
from .probe import Probe

_STATIC = Path(__file__).parent / "static"
_BYTES = "application/octet-stream"


def make_app(probe: Probe, description: messages.Description, data: Dataset | None) -> Guard:
    # FastAPI's own pages of documentation load their scripts from the network.
    app = FastAPI(title="axoncore", version=version("axoncore"), docs_url=None, redoc_url=None)
    refusals: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": messages.Refusal, "description": "Refused; nothing has changed."},
        503: {"model": messages.Refusal, "description": "The target does not answer."},
    }
    app.include_router(_routes(probe, description, data), prefix="/api", responses=refusals)
    app.add_exception_handler(AxoncoreError, _on_error)
    app.add_exception_handler(RequestValidationError, _on_invalid)
    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    return Guard(app)


def _routes(probe: Probe, description: messages.Description, data: Dataset | None) -> APIRouter:
    api = APIRouter(generate_unique_id_function=lambda route: route.name)
    brief: dict[str, Any] = {"response_model_exclude_unset": True}

    @api.get("/model")
    def read_model() -> messages.Description:
        """The model's inputs, layers and labels, and where it runs."""
        return description

    @api.post("/step", **brief)
    def step(body: messages.Step) -> messages.Stepped:
        """Advance by one step or several, and answer after each."""
        return probe.step(body.x)

    @api.post("/reset", **brief)
    def reset(body: messages.Reset | None = None) -> messages.State:
        """Go back to the state before any step. Learned directions stay."""
        return probe.reset()

    @api.get("/state", **brief)
    def read_state() -> messages.State:
        """The state, as the target gave it after the last change."""
        return probe.view.state

    @api.put("/state", **brief)
    def set_state(body: messages.State) -> messages.State:
        """Set all of the state or a part of it. p's path starts anew."""
        return probe.set_state(body)

    @api.post("/turn", **brief)
    def turn(body: messages.Turn) -> messages.Turned:
        """Run the last step again from the state before it, with p turned.

        If there was no step since the state was reset or set, it turns p for the next one.
        """
        return probe.turn(body.degrees, body.layer)

    @api.post("/reward")
    def reward(body: messages.Reward) -> messages.Directions:
        """Change the directions by the local rule, on the target."""
        return probe.reward(body.reward, body.eta_d, body.layer)

    @api.get("/directions")
    def read_directions() -> messages.Directions:
        """The directions, with all that rewards have done to them."""
        return messages.Directions(directions=probe.view.directions)

    @api.get("/learned-model", response_class=Response, responses={200: {"content": {_BYTES: {}}}})
    def download_learned_model() -> Response:
        """A model file with the present directions."""
        with TemporaryDirectory() as folder:
            probe.learned_model().save(path := Path(folder) / "learned.axon")
            headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
            return Response(path.read_bytes(), headers=headers, media_type=_BYTES)

    @api.get("/samples/{index}")
    def read_sample(index: int) -> messages.Sample:
        """A sequence, window or row of the data set, counting from 0."""
        if not data:
            raise HTTPException(404, "No data is served; give DATA to `axoncore serve`.")
        if not 0 <= index < len(data):
            raise HTTPException(
                404, f"There is no {data.noun} {index}; choose from 0 to {len(data) - 1}."
            )
        return sample_message(data, index)

    unchanged: Any = {204: {"description": "Nothing has changed."}}

    @api.get("/view", response_model=messages.View, responses=unchanged, **brief)
    def read_view(since: int | None = None) -> Any:
        """All that the page draws, unless its revision is still `since`."""
        view = probe.view
        return Response(status_code=204) if view.revision == since else view

    return api


def _on_error(request: Request, error: Exception) -> Response:
    return refusal(503 if isinstance(error, LinkError | ToolError) else 422, str(error))


def _on_invalid(request: Request, error: Any) -> Response:
    # A misspelt key says more than the missing one that it causes.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    if first["type"] == "json_invalid":
        cause = f"{first['ctx']['error']}, at character {first['loc'][1]}"
        return refusal(400, f"The body is not JSON: {cause}.")
    keys = [key for key in first["loc"][1:] if not str(key).startswith("<")]  # a union's tags
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key:.60}" for key in keys)
    cause = "There is no such key" if first["type"] == "extra_forbidden" else first["msg"]
    return refusal(422, f"{place.removeprefix('.') or 'The body'}: {cause}.")
