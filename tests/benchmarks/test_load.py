import shutil
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmarks.load import Expected, Request, apply_load

pytestmark = pytest.mark.skipif(not shutil.which("wrk"), reason="wrk is not installed")

REPLIES = {
    "whole": (200, b"row row row"),
    "short": (200, b"row row"),
    "long": (200, b"row row row row"),
    "failed": (500, b"row row row"),
}


def test_tokens_take_turns_and_only_a_200_with_every_row_is_good():
    seen = Counter()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            token = self.headers["Authorization"].removeprefix("Bearer ")
            seen[token] += 1
            status, body = REPLIES[token]
            time.sleep(0.01)
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            request = Request(server.server_port, "/", list(REPLIES))
            load = apply_load(request, Expected("row", 3), connections=1, seconds=1)
        finally:
            server.shutdown()

    assert seen.keys() == REPLIES.keys()
    # One call may be in flight when the load ends.
    assert seen["whole"] - load.good in (0, 1)
    assert seen.total() - load.good - load.bad in (0, 1)
    assert load.first_bad.startswith(("200 row row", "500 row row"))
