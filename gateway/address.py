"""The address that a server listens on: keeping its port, and the settings that follow from it."""

import socket
import sys
from contextlib import ExitStack
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from config.settings.environment import address_settings

EVERY_ADDRESS = ("0.0.0.0", "::")


def reserve_port(host: str, port: int) -> socket.socket:
    """Checks that the port is free, and on Linux keeps it for the workers until this is closed.

    They bind it seconds later, with SO_REUSEPORT. Meanwhile anything could take it, a stand-in
    included, and a second server would pass this check and then silently share the connections.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with ExitStack() as on_failure:
        try:
            socket.create_server((host, port), family=family).close()
            reservation = on_failure.enter_context(socket.socket(family))
            if sys.platform == "linux":
                if family == socket.AF_INET6:
                    reservation.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, True)
                reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, True)
                # It gets past the last server's lingering connections, but would let others in.
                reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
                reservation.bind((host, port))
                reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, False)
        except (OSError, OverflowError) as error:
            raise cannot_listen(host, port, error) from None
        on_failure.pop_all()
    return reservation


def cannot_listen(host: str, port: int, error: Exception) -> CommandError:
    cause = str(error).partition("\n")[0]
    return CommandError(f"Cannot listen on {host}:{port} ({cause}). Try --port.")


def address_overrides(host: str, port: int) -> dict[str, Any]:
    if not settings.PUBLIC_URL_IS_DEFAULT:
        return {"PUBLIC_URL": settings.PUBLIC_URL}
    if host in EVERY_ADDRESS:
        return address_settings(f"http://127.0.0.1:{port}") | {"ALLOWED_HOSTS": ["*"]}
    return address_settings(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
