"""Servers on loopback: started, waited for, measured and always stopped."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil
import urllib3

PROJECT = Path(__file__).resolve().parent.parent
Command = Sequence[str | int | Path]
T = TypeVar("T")


class BenchmarkError(Exception):
    """The run cannot give a figure worth reading."""


def program(name: str, *folders: Path) -> str:
    """Finds a program on PATH, or else in the folders."""
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *map(str, folders)]))
    if found is None:
        raise BenchmarkError(f"This benchmark needs {name}. Install it and put it on PATH.")
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def environment(**settings: str) -> dict[str, str]:
    """Leaves out the shell's settings, which may name a proxy or a real upstream."""
    inherited = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    return {**inherited, "LANG": "C.UTF-8", **settings}


def run(command: Command, *, timeout: float = 900, **options: Any) -> str:
    """Runs a command to its end, and returns what it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=timeout, **options)
    if done.returncode:
        raise BenchmarkError(f"{' '.join(words)} failed:\n{(done.stdout + done.stderr)[-4000:]}")
    return str(done.stdout)


def answers(url: str) -> bool:
    try:
        return urllib3.request("GET", url, retries=False, timeout=2).status == 200
    except urllib3.exceptions.HTTPError:
        return False


class Server:
    """A process and its descendants. What they print goes to `log`."""

    def __init__(
        self, command: Command, *, log: Path, env: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        self.log = log
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env=env or environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def wait_until(self, ready: Callable[[], bool], *, timeout: float = 180) -> None:
        deadline = time.monotonic() + timeout
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise BenchmarkError(f"{self.log.stem} did not start:\n{self.last_output()}")
            time.sleep(0.1)

    def last_output(self) -> str:
        return self.log.read_text(errors="replace")[-4000:]

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Signals the first process, then kills whatever is left of the tree."""
        tree = self._each(lambda process: process)
        self.process.send_signal(how)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(15)
        for process in tree:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        # Workers whose parent has died are in no tree, but are still in its group.
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def cpu_seconds(self) -> float:
        """User and system time so far, with that of descendants that have ended."""
        return sum(self._each(lambda process: float(sum(process.cpu_times()[:4]))))

    def memory_mb(self) -> float:
        """Proportional set size, which counts a page that workers share once."""
        return sum(self._each(lambda process: int(process.memory_full_info().pss))) / 1e6

    def titles(self) -> list[str]:
        return self._each(lambda process: " ".join(process.cmdline()))

    def _each(self, read: Callable[[psutil.Process], T]) -> list[T]:
        if self.process.poll() is not None:
            return []
        root = psutil.Process(self.process.pid)
        values = []
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                values.append(read(process))
        return values


@contextmanager
def serving(command: Command, *, ready_url: str, log: Path, **options: Any) -> Iterator[Server]:
    """Runs an HTTP server for the length of the block, from when `ready_url` answers 200."""
    with Server(command, log=log, **options) as server:
        server.wait_until(lambda: answers(ready_url))
        yield server
