"""What a model is told of a call."""

import orjson

from config.errors import GatewayError
from gateway.mcp.protocol import Json


def answered(answer: object) -> Json:
    # Some clients read only the text, and some show both copies unless they are equal.
    encoded = orjson.dumps(answer)
    # Compact JSON has no control characters, so these two escapes make it a JSON string. That is
    # a third quicker than decoding it for the encoder.
    as_text = b'"%b"' % encoded.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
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
