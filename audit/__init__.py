"""The audit log: append, search, export, seal and verify."""
