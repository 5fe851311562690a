"""The only reader of the environment. docs/settings.md lists what it reads."""

from config.settings.audit import *  # noqa: F403
from config.settings.core import *  # noqa: F403
from config.settings.operations import *  # noqa: F403
from config.settings.pages import *  # noqa: F403
from config.settings.signin import *  # noqa: F403
