"""Runs the gateway's commands and servers as real processes, on a database of their own."""

import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg
import requests

MANAGE = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, process, port, log):
        self.process, self.url, self._log = process, f"http://127.0.0.1:{port}", log

    @property
    def output(self):
        return self._log.read_text()

    def wait_until_ready(self):
        ends = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < ends:
            with suppress(requests.RequestException):
                if requests.get(f"{self.url}/health", timeout=5).ok:
                    return
            time.sleep(0.1)
        raise AssertionError(f"The server did not start:\n{self.output}")

    def stop(self):
        if self.process.poll() is None:
            family = psutil.Process(self.process.pid).children(recursive=True)
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(10)
            self.process.kill()
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        self.process.wait()


class Installation(ExitStack):
    """On SQLite, or on a new PostgreSQL database if TEST_DATABASE_URL is set."""

    def __init__(self, folder):
        super().__init__()
        folder.mkdir(parents=True)
        self.folder = folder
        self.env = {"DATA_DIR": str(folder), "DATABASE_URL": "", "SECRET_KEY": uuid.uuid4().hex * 2}
        if cluster := os.environ.get("TEST_DATABASE_URL"):
            name = f"live_{uuid.uuid4().hex}"
            self._on_cluster(cluster, f"CREATE DATABASE {name}")
            self.callback(self._on_cluster, cluster, f"DROP DATABASE {name} WITH (FORCE)")
            self.env["DATABASE_URL"] = urlsplit(cluster)._replace(path=f"/{name}").geturl()

    @staticmethod
    def _on_cluster(url, statement):
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(statement)

    def run(self, *arguments, check=True, **env):
        done = subprocess.run(
            [*MANAGE, *arguments],
            env=os.environ | self.env | env,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def script(self, code):
        """Run Python in one process with the installation's settings, and return what it prints."""
        return self.run("shell", "--no-imports", "--command", code).stdout

    def seed(self, *usernames, scopes=()):
        """Migrate, load the baseline and the demo's users, and return a token for each named."""
        options = "".join(f", '--scope={scope}'" for scope in scopes)
        steps = ["'migrate', verbosity=0", "'loaddata', 'baseline', 'demo', verbosity=0"]
        steps += [f"'token', 'create', '{name}'{options}" for name in usernames]
        lines = ["from django.core.management import call_command"]
        printed = self.script("\n".join(lines + [f"call_command({step})" for step in steps]))
        return dict(zip(usernames, printed.split(), strict=True))

    def start(self, command="serve", *arguments, port=None, **env):
        """Start `serve` or `demo`, with one worker unless `arguments` say otherwise."""
        port = port or free_port()
        log = self.folder / f"server-{port}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*MANAGE, command, "--port", str(port), "--workers", "1", *arguments],
                env=os.environ | self.env | env,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        server = Server(process, port, log)
        self.callback(server.stop)
        server.wait_until_ready()
        return server
