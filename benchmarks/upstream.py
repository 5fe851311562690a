"""The upstream that every contender calls: nginx, serving fixed pages of the CRM."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from string import Template

import orjson

from benchmarks import crm
from benchmarks.processes import PROJECT, free_port, program, serving

API_KEY = "benchmark-key"
CUSTOMERS = "/api/external/customers"
SMALL_PAGE, LARGE_PAGE = 20, 500
DELAY_SECONDS = 0.2

# `page_size` picks the page and a file turns on the delay, so no contender restarts between cases.
NGINX = Template("""
daemon off;
master_process off;
pid nginx.pid;
events { worker_connections 4096; }
http {
    access_log off;
    default_type application/json;
    keepalive_requests 100000000;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    sendfile on;
    tcp_nopush on;
    map $arg_page_size $page { $large_page /large; default /small; }
    upstream delayed { server 127.0.0.1:$delayed_port; keepalive 256; }
    server {
        listen 127.0.0.1:$port backlog=1024;
        root files;
        proxy_http_version 1.1;
        proxy_set_header Connection "";
        location = $customers {
            if ($http_x_api_key != $api_key) { return 401; }
            if (-f $document_root/slow) { proxy_pass http://delayed; }
            try_files $page =404;
        }
    }
}
""")


@dataclass(frozen=True)
class Upstream:
    url: str
    files: Path

    def publish(self, path: str, document: object) -> None:
        """Answers `GET path` with the document from now on, whatever the query."""
        file = self.files / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(orjson.dumps(document))

    def set_slow(self, slow: bool) -> None:
        """While slow, a request for customers gets the small page after `DELAY_SECONDS`."""
        if slow:
            (self.files / "slow").touch()
        else:
            (self.files / "slow").unlink(missing_ok=True)


@contextmanager
def static_upstream(folder: Path) -> Iterator[Upstream]:
    delayed_port = free_port()
    files = folder / "files"
    small = files / "small"
    port = free_port()
    upstream = Upstream(f"http://127.0.0.1:{port}", files)
    upstream.publish("/small", crm.customer_page(SMALL_PAGE, page_size=100))
    upstream.publish("/large", crm.customer_page(LARGE_PAGE, page_size=LARGE_PAGE))
    upstream.publish("/api/external/sales/users", crm.sales_users())
    (folder / "nginx.conf").write_text(
        NGINX.safe_substitute(
            port=port,
            delayed_port=delayed_port,
            large_page=LARGE_PAGE,
            customers=CUSTOMERS,
            api_key=API_KEY,
        )
    )
    with (
        serving(
            [program("nginx", Path("/usr/sbin")), "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
            ready_url=f"{upstream.url}/small",
            log=folder / "nginx.log",
        ),
        serving(
            [sys.executable, "-m", "benchmarks.delayed", delayed_port, str(DELAY_SECONDS), small],
            ready_url=f"http://127.0.0.1:{delayed_port}/",
            log=folder / "delayed.log",
            cwd=PROJECT,
        ),
    ):
        yield upstream
