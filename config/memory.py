"""Memory settings for a process that handles large answers on many threads."""

import atexit
import ctypes
import gc
import platform

M_ARENA_MAX = -8


def tune_memory() -> None:
    """Call it before any thread starts."""
    # Rows are freed as soon as they are sent, so frequent collections would find nothing.
    gc.set_threshold(50_000, 20, 20)
    # Nor is there any point in one at exit, which would be a fifth of a short command's time.
    atexit.register(gc.freeze)
    # glibc gives threads heaps of their own, and each keeps its largest answers' memory. Under the
    # GIL one heap is enough.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
