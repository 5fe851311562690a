"""Daytona, the code sandbox. This stand-in keeps track of sandboxes but never runs code."""

import uuid
from http import HTTPStatus

import orjson

from tools.standins.company import Company, Record, js_time, stable_id
from tools.standins.server import Refusal, Request, Routes, StandIn

NOTICE = "This is a stand-in sandbox: it received your code and did not run it.\n"
LANGUAGES = ("python", "javascript", "typescript")
DEFAULTS = {
    "snapshot": "standin",
    "env": {},
    "labels": {},
    "public": False,
    "networkBlockAll": False,
    "target": "us",
    "autoStopInterval": 15,
    "autoDeleteInterval": -1,
}


def refusal(request: Request, status: int, message: str) -> Refusal:
    body = {"statusCode": status, "error": HTTPStatus(status).phrase, "message": message}
    return Refusal(status, body | {"path": request.path, "timestamp": js_time()})


class Sandbox(StandIn):
    """`sandboxes` holds those not yet deleted, by id.

    A new one is `creating` until it is next asked about, and then in `start_state`. Every run
    ends with `exit_code` and `output`.
    """

    key_prefix = "dtn_"

    def reset(self, company: Company) -> None:
        super().reset(company)
        self.sandboxes: dict[str, Record] = {}
        self.start_state = "started"
        self.toolbox_url = f"{self.url}/toolbox"
        self.exit_code = 0
        self.output = NOTICE

    def routes(self) -> Routes:
        return {
            "GET /api/health": lambda request: {"status": "ok"},
            "GET /api/sandbox": self.list_sandboxes,
            "POST /api/sandbox": self.create,
            "GET /api/sandbox/{}": self.get,
            "DELETE /api/sandbox/{}": self.delete,
            "POST /toolbox/{}/process/code-run": self.run,
        }

    def list_sandboxes(self, request: Request) -> Record:
        self._check_key(request)
        labels = dict(orjson.loads(request.query.get("labels", "{}"))).items()
        items = [box for box in self.sandboxes.values() if labels <= box["labels"].items()]
        return {"items": items, "nextCursor": None}

    def create(self, request: Request) -> Record:
        self._check_key(request)
        body, sandbox_id, now = request.fields, str(uuid.uuid4()), js_time()
        if body.keys() & {"cpu", "memory", "disk"}:
            raise refusal(request, 400, "Resources cannot be set when a snapshot is used")
        name = body.get("name") or sandbox_id
        if any(box["name"] == name for box in self.sandboxes.values()):
            raise refusal(request, 409, f"A sandbox is already named {name}")
        self.sandboxes[sandbox_id] = {
            "id": sandbox_id,
            "organizationId": stable_id("sandbox organisation"),
            "name": name,
            "user": "daytona",
            **{key: body.get(key, default) for key, default in DEFAULTS.items()},
            "cpu": 1,
            "gpu": 0,
            "memory": 1,
            "disk": 3,
            "state": "creating",
            "desiredState": "started",
            "createdAt": now,
            "updatedAt": now,
            "toolboxProxyUrl": self.toolbox_url,
        }
        return self.sandboxes[sandbox_id]

    def get(self, request: Request, reference: str) -> Record:
        box = self._sandbox(request, reference)
        self._settle(box)
        return box

    def delete(self, request: Request, reference: str) -> Record:
        box = self._sandbox(request, reference)
        if box["state"] == "creating":
            self._settle(box)
            raise refusal(request, 409, "The sandbox is changing state")
        del self.sandboxes[box["id"]]
        return box | {"state": "destroying", "desiredState": "destroyed"}

    def run(self, request: Request, reference: str) -> Record:
        if self._sandbox(request, reference)["state"] != "started":
            raise refusal(request, 400, "The sandbox is not started")
        body = request.fields
        if not body.get("code") or body.get("language") not in LANGUAGES:
            raise refusal(request, 400, "code and a known language are required")
        return {"exitCode": self.exit_code, "result": self.output}

    def _settle(self, box: Record) -> None:
        if box["state"] == "creating":
            box["state"] = self.start_state
            if self.start_state in ("error", "build_failed"):
                box["errorReason"] = "The stand-in was told to fail this start."

    def _sandbox(self, request: Request, reference: str) -> Record:
        self._check_key(request)
        for box in self.sandboxes.values():
            if reference in (box["id"], box["name"]):
                return box
        raise refusal(request, 404, f"Sandbox {reference} not found")

    def _check_key(self, request: Request) -> None:
        if request.bearer != self.key:
            raise refusal(request, 401, "Invalid credentials")
