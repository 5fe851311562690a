"""The document generator."""

from operator import itemgetter
from typing import Literal
from urllib.parse import unquote, urlsplit

from pydantic import Field

from config.errors import OutcomeUnknown, UpstreamError
from tools.arguments import Arguments, Line, Text
from tools.http import Upstream, keyed_endpoint
from tools.records import RecordType, Row, one_row
from tools.shapes import Actor, Effect, Ownerless, System, Tool

GENERATE_SECONDS = 180.0
FILES = "/api/v1/files/"


class Request(Arguments):
    prompt: Text = Field(
        description="What to write, with every fact and figure: the generator sees nothing else.",
        examples=["A one-page incident report: the API was down from 09:10 to 09:42 ..."],
    )
    output_type: Literal["word", "ppt", "table"] = Field(
        "word", description="A Word document, a PowerPoint deck or a spreadsheet."
    )
    title: Line | None = Field(None, description="The title.", examples=["Incident report"])


def generate(upstream: Upstream, request: Request, actor: Actor) -> Row:
    body = request.model_dump(exclude_none=True)
    answer = one_row(upstream.send("POST", "/generate", json=body).json())
    if answer["success"] is not True:
        message = "The generator could not make this document. Try again, or reword the prompt."
        raise UpstreamError(message, reason="success is false")
    made = {name: answer[name] for name in DOCUMENT.fields if name in answer}
    return made | {"url": link_to(upstream, answer["url"], answer["filename"])}


def link_to(upstream: Upstream, url: str, filename: str) -> str:
    """A storage address as it is; `/` and the file's name for a file on the generator itself."""
    link, own = urlsplit(url), urlsplit(upstream.client.endpoint.url)
    _, is_own_route, name = link.path.partition(FILES)
    if url and link.scheme in ("", "http", "https"):
        # Behind a proxy the generator may call itself by a name that nobody else knows.
        if link.netloc in ("", own.netloc) or (is_own_route and not link.query):
            return f"/{unquote(name) or filename}"
        if link.scheme:
            return url
    raise OutcomeUnknown(reason="no usable link")


def fetch_file(upstream: Upstream, name: str) -> bytes | None:
    reply = upstream.send("GET", "/files/{}", name, headers={"Accept": "*/*"}, expect=(404,))
    return None if reply.status == 404 else reply.body


def check(upstream: Upstream) -> list[str]:
    fetch_file(upstream, "no-such-file.docx")
    return ["To spend nothing, no document was made. Only making one proves the key in full."]


DOCUMENT = RecordType(
    name="document",
    fields=("success", "filename", "url", "output_type", "format"),
    key=itemgetter("filename"),
)

GENERATE = Tool(
    key="doc.generate",
    display_name="Generate a document",
    description=(
        "Make a Word, PowerPoint or spreadsheet file and get a link to it. Use it only when a "
        "file is asked for: each call costs money and may take minutes. Give the person the "
        "`url` unchanged."
    ),
    arguments=Request,
    effect=Effect.EXTERNAL,
    shape=Ownerless(returns=DOCUMENT, run=generate, download=fetch_file),
    seconds=GENERATE_SECONDS,
)

SETTINGS = ("DOC_AGENT_URL", "DOC_AGENT_KEY")
SYSTEM = System(
    key="doc",
    display_name="Documents",
    category="documents",
    tools=(GENERATE,),
    connect=keyed_endpoint(
        *SETTINGS, base_path="/api/v1", header="Authorization", prefix="Bearer "
    ),
    settings=SETTINGS,
    check=check,
)
