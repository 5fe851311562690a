"""What the HTTP client relies on libcurl for."""

import gzip
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from config.errors import OutcomeUnknown, UpstreamError
from tools.http import Client, Endpoint, Upstream
from tools.registry import registry
from tools.standins import faults


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "4")
        self.end_headers()
        self.wfile.write(b'"hi"')

    def log_message(self, *arguments):
        pass


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl program")
def test_an_upstreams_certificate_must_be_trusted_and_name_its_host(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=upstream -addext"
    made = ["subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *made], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def greeting(host):
        return Upstream(Client("crm", Endpoint(f"https://{host}:{server.server_port}"))).get("/")

    def reason_for_refusing(host):
        with pytest.raises(UpstreamError) as refused:
            greeting(host)
        return refused.value.reason

    with HTTPServer(("127.0.0.1", 0), Greeter) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert reason_for_refusing("127.0.0.1") == "certificate not trusted"
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            assert greeting("127.0.0.1") == "hi"
            assert reason_for_refusing("localhost") == "certificate not trusted"
        finally:
            server.shutdown()


def test_a_compressed_answer_is_read_and_capped_by_its_full_size(standins):
    upstream = Upstream(registry().clients["gongdan"])
    packed = gzip.compress(b'"%s"' % (b"a" * 100_000))
    standins.gongdan.fault = faults.always(200, packed, {"Content-Encoding": "gzip"})
    assert upstream.get("/tickets") == "a" * 100_000
    with pytest.raises(UpstreamError) as refused:
        upstream.get("/tickets", max_bytes=10_000)
    assert refused.value.reason == "answer over 10000 bytes"


def test_a_write_is_not_sent_again_when_the_connection_closes_without_an_answer(standins):
    upstream = Upstream(registry().clients["gongdan"])
    upstream.get("/tickets")
    standins.gongdan.fault = faults.drop_before()
    with pytest.raises(OutcomeUnknown):
        upstream.send("POST", "/tickets", json={})
    assert len(standins.gongdan.writes) == 1


def test_a_proxy_in_the_environment_is_not_used(standins, monkeypatch):
    monkeypatch.setenv("http_proxy", standins.kb.url)
    assert Upstream(registry().clients["gongdan"]).get("/tickets")["total"] == 11
    assert not standins.kb.requests


def test_a_line_break_in_a_header_is_refused_before_sending(standins):
    with pytest.raises(ValueError, match="control character"):
        Upstream(registry().clients["gongdan"]).get("/tickets", headers={"X-Code": "a\r\nB: c"})
    assert not standins.gongdan.requests
