"""One module for each built-in system. An adapter states facts and never sees rights."""

from tools.adapters import ai_search, cloudcost, doc, gongdan, kb, sandbox, xiaoshou

BUILT_IN = (
    gongdan.SYSTEM,
    xiaoshou.SYSTEM,
    cloudcost.SYSTEM,
    kb.SYSTEM,
    ai_search.SYSTEM,
    sandbox.SYSTEM,
    doc.SYSTEM,
)
