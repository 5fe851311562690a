"""What a model is told of a call."""

import orjson
from pydantic_core import to_json

from config.errors import GatewayError
from gateway.mcp.protocol import Json


def answered(answer: object) -> Json:
    # Some clients read only the text, and some show both copies unless they are equal.
    encoded = orjson.dumps(answer)
    # This quotes the bytes as they are, in half the time of decoding them for orjson.
    as_text = to_json(encoded)
    return {
        "content": [{"type": "text", "text": orjson.Fragment(as_text)}],
        "structuredContent": orjson.Fragment(encoded),
        "isError": False,
    }


def failed(error: GatewayError, request_id: str) -> Json:
    """Some clients hide `isError` from the model, so the text says it too."""
    verdict = "was refused" if error.status < 500 else "failed"
    lines = [f"The call {verdict} ({error.code}). {error.message}"]
    if error.details:
        lines.append(f"Details: {orjson.dumps(error.details).decode()}")
    lines.append(f"Request id: {request_id}")
    return {
        "content": [{"type": "text", "text": "\n".join(lines)}],
        "structuredContent": error.body(request_id),
        "isError": True,
    }
