from policies.models.catalogue import System, Tool
from policies.models.identity import IdentityMap
from policies.models.rules import DataScope, FieldPolicy, ToolPermission
from policies.models.sync import SyncState
from policies.models.watch import JournalRow, Revision

__all__ = [
    "DataScope",
    "FieldPolicy",
    "IdentityMap",
    "JournalRow",
    "Revision",
    "SyncState",
    "System",
    "Tool",
    "ToolPermission",
]
