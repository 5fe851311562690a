"""One module for each built-in system. An adapter states facts and never sees rights."""

from tools.adapters import gongdan, xiaoshou

BUILT_IN = (gongdan.SYSTEM, xiaoshou.SYSTEM)
