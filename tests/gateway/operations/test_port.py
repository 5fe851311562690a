"""A server takes seconds to start. What becomes of its port meanwhile."""

import signal
import socket
import sys

import pytest
from django.core.management import CommandError, call_command
from granian.constants import Interfaces

from gateway import server
from gateway.address import reserve_port
from gateway.management.commands import demo, serve
from tests.live import free_port

HOST = "127.0.0.1"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="is about Linux's shared ports")


@on_linux
@pytest.mark.parametrize("command", [demo, serve], ids=["demo", "serve"])
def test_nobody_takes_the_port_of_a_server_that_is_starting(db, settings, monkeypatch, command):
    # The demo sets these for good, and the fixture puts back only what it has set.
    settings.UPSTREAM_SETTINGS, settings.CONNECTORS_DIR, settings.OIDC_ISSUER = {}, "", ""
    settings.SECRET_KEY_IS_GENERATED = False
    port, started = free_port(), []

    def run_server(*arguments, **options):
        started.append(True)
        with pytest.raises(OSError, match="in use"):
            socket.create_server((HOST, port)).close()
        with pytest.raises(CommandError, match="Cannot listen"):
            call_command(command.Command(), port=port)
        # So that `curl --retry-connrefused` goes on trying.
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((HOST, port)).close()
        # As a worker does.
        socket.create_server((HOST, port), reuse_port=True).close()

    monkeypatch.setattr(command, "run_server", run_server)
    monkeypatch.setattr(demo, "prepare_database", lambda: None)
    call_command(command.Command(), port=port)
    assert started == [True]
    socket.create_server((HOST, port)).close()


def test_a_port_is_free_while_its_last_connections_linger():
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
        with socket.create_connection((HOST, port)):
            listener.accept()[0].close()
    reserve_port(HOST, port).close()


def test_a_port_that_is_lost_all_the_same_gets_the_plain_message(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    monkeypatch.setattr(server.WorkerProcess, "_spawn_method", "spawn", raising=False)
    monkeypatch.setattr("granian.server.common.configure_logging", lambda *arguments: None)
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        late = server.Server("gateway", address=HOST, port=port, interface=Interfaces.WSGI)
        with pytest.raises(CommandError, match=rf"^Cannot listen on {HOST}:{port} \(.*\). Try"):
            late.startup(None, None)
