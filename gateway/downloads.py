"""Links to files that stay on an upstream. A link works only for the person it was made for."""

import base64
import io

import orjson
from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import FileResponse, HttpRequest
from django.http.response import HttpResponseBase
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_GET

from accounts.models import TokenScope
from config.errors import GatewayError, NotFound, ToolDenied, Unauthenticated
from gateway.call import Call
from gateway.callers import Caller, identify
from gateway.edge import error_response
from gateway.rate import count_call
from gateway.trail import audited
from gateway.workspace.pages import error_page
from policies.fields import pseudonym
from tools.http import Upstream
from tools.records import Row
from tools.registry import registry
from tools.shapes import Ownerless

LINK_DAYS = 7
NO_FILE = (
    f"There is no such file of yours. A link lasts {LINK_DAYS} days and works only for the person "
    "who asked for it."
)


def with_download_link(call: Call, row: Row) -> Row:
    """Replace a `url` that only the gateway can fetch."""
    is_internal = row["url"].startswith("/")
    name = row["url"][1:] if is_internal else row["filename"]
    # A file's name may repeat its title, which is free text.
    call.trail.meta["file"] = pseudonym(name)
    if not is_internal:
        return row
    sealed = _cipher().encrypt(orjson.dumps([call.caller.policy.user.id, call.tool.key, name]))
    path = reverse("download", args=[sealed.rstrip(b"=").decode()])
    return row | {"url": settings.PUBLIC_URL + path}


@require_GET
def download(request: HttpRequest, link: str) -> HttpResponseBase:
    try:
        name, content = _fetch(identify(request, "download"), link)
    except GatewayError as error:
        if isinstance(error, Unauthenticated) and "Authorization" not in request.headers:
            return redirect_to_login(request.path)
        if "text/html" in request.headers.get("Accept", ""):
            return error_page(request, error)
        return error_response(error)
    return FileResponse(
        io.BytesIO(content),
        as_attachment=True,
        filename=name,
        content_type="application/octet-stream",
    )


def _fetch(caller: Caller, link: str) -> tuple[str, bytes]:
    owner, key, name = _opened(link)
    with audited(caller.author, key) as trail:
        count_call(caller.policy.user.id)
        caller.require_scope(TokenScope.TOOLS_CALL)
        if owner is None:
            raise NotFound(NO_FILE, reason="bad_link")
        trail.meta["file"] = pseudonym(name)
        if owner != caller.policy.user.id:
            raise NotFound(NO_FILE, reason="not_the_owner")
        decision = caller.policy.decide_tool(key)
        trail.rules.update(grant.name for grant in decision.grants)
        if not decision.allowed:
            raise ToolDenied(reason=decision.verdict)
        tool = registry().tools[key]
        assert isinstance(tool.shape, Ownerless)
        assert tool.shape.download
        upstream = Upstream(registry().clients[tool.system], request_id=caller.author.request_id)
        if (content := tool.shape.download(upstream, name)) is None:
            raise NotFound("The file is no longer kept. Make it again.", reason="no_such_file")
        return name, content


def _opened(link: str) -> tuple[str | None, str, str]:
    try:
        sealed = link + "=" * (-len(link) % 4)
        owner, key, name = orjson.loads(_cipher().decrypt(sealed, ttl=LINK_DAYS * 86_400))
    except (InvalidToken, ValueError):
        return None, "", ""
    return owner, key, name


def _cipher() -> Fernet:
    key = salted_hmac("gateway.downloads", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
