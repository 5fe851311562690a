"""CPU time of the scrub patterns on hostile text of growing size: `python -m benchmarks.scrub`.

Linear patterns take the same time per megabyte at every size. It fails if one does not.
"""

import sys
import time

from policies.scrub import scrub

SIZES = (5_000, 50_000, 500_000)
WORST_GROWTH = 4
# Each is repeated to fill the text, alone and as a start that is followed by filler.
PIECES = (
    *("-----BEGIN PRIVATE KEY", "-----BEGIN PRIVATE KEY-----END A", "bearer ", "bearer%20"),
    *("cookie=", "cookie=a;", "cookie='", 'pwd="', "pwd='", 'pwd=\\"', 'pwd="\\', "token ", "pwd"),
    *(
        "密码",
        "密码是",
        "password is ",
        "--",
        "--token ",
        "<pwd>",
        "</<",
        "key=",
        'key", "',
        "key=a",
    ),
    *("://", "://a:", " -u ", "sk-", "hf_", "AKIA", "eyJ", "eyJaaaaaaaa.", "%20eyJ", "cust-"),
)
FILLERS = ("a", " ", "1", "\\", "-")


def seconds_per_megabyte(text: str) -> float:
    started = time.process_time()
    scrub(text)
    return (time.process_time() - started) / len(text) * 1e6


def main() -> int:
    shapes = [("", piece) for piece in PIECES]
    shapes += [(piece, filler) for piece in PIECES for filler in FILLERS]
    costs = {
        (start, part): [seconds_per_megabyte(start + part * (n // len(part))) for n in SIZES]
        for start, part in shapes
    }
    print(f"{len(shapes)} texts. CPU seconds per million characters at {SIZES}; the dearest:")
    for (start, part), row in sorted(costs.items(), key=lambda item: -item[1][-1])[:5]:
        print(f"  {start!r} + {part!r} * n:", *(f"{cost:.2f}" for cost in row))
    growing = [shape for shape, row in costs.items() if row[-1] > WORST_GROWTH * row[0] + 0.1]
    print("Not linear:", growing or "none")
    return bool(growing)


if __name__ == "__main__":
    sys.exit(main())
