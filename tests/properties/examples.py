"""How many examples a property gets. TEST_THOROUGH=20 runs twenty times as many, and new ones."""

import os

from hypothesis import HealthCheck, Phase, settings

THOROUGH = int(os.environ.get("TEST_THOROUGH") or 0)


def examples(count):
    return settings(
        max_examples=count * (THOROUGH or 1),
        derandomize=not THOROUGH,
        database=None,
        # Shrinking a world takes minutes, and its bulk comes from a seed that does not shrink.
        phases=[Phase.explicit, Phase.generate],
        deadline=None,
        print_blob=True,
        report_multiple_bugs=False,
        # Each example undoes its own changes, so fixtures can be shared.
        suppress_health_check=list(HealthCheck),
    )
