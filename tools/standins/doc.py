"""The document generator. Its files open, and hold only a notice that they are made up."""

import secrets

from tools.standins.company import Company, Record
from tools.standins.office import MEDIA_TYPES, make_file
from tools.standins.parameters import invalid
from tools.standins.server import Refusal, Reply, Request, Routes, StandIn

NOTICE = "This file is made up. A stand-in wrote it without reading the prompt."
EXTENSIONS = {"word": "docx", "ppt": "pptx", "table": "xlsx"}


class Documents(StandIn):
    """`files` holds what was generated, by name. `absolute_links` imitates blob storage."""

    def reset(self, company: Company) -> None:
        super().reset(company)
        self.files: dict[str, bytes] = {}
        self.absolute_links = False

    def routes(self) -> Routes:
        return {
            "POST /api/v1/generate": self.generate,
            "GET /api/v1/list-files": self.list_files,
            "GET /api/v1/files/{}": self.download,
        }

    def generate(self, request: Request) -> Record:
        self._check_key(request)
        body = request.fields
        kind = body.get("output_type")
        if not body.get("prompt"):
            raise invalid("missing", "body", "prompt", "Field required", None)
        if kind not in EXTENSIONS:
            raise invalid("enum", "body", "output_type", "Input should be word, ppt or table", kind)
        extension = "csv" if (kind, body.get("format")) == ("table", "csv") else EXTENSIONS[kind]
        name = f"made-up-{secrets.token_hex(6)}.{extension}"
        self.files[name] = make_file(extension, NOTICE)
        url = f"/api/v1/files/{name}"
        if self.absolute_links:
            url = f"https://files.example.com/docs/{name}?sig={secrets.token_hex(8)}"
        answer = {"success": True, "filename": name, "url": url, "output_type": kind}
        return answer | {"format": extension} if kind == "table" else answer

    def list_files(self, request: Request) -> Record:
        self._check_key(request)
        return {"files": list(self.files)}

    def download(self, request: Request, name: str) -> Reply:
        self._check_key(request)
        if name not in self.files:
            raise Refusal(404, {"detail": "File not found"})
        return Reply(200, self.files[name], {"Content-Type": MEDIA_TYPES[name.rpartition(".")[2]]})

    def _check_key(self, request: Request) -> None:
        if request.bearer != self.key:
            raise Refusal(401, {"detail": "Unauthorized"})
