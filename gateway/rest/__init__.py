"""The REST API for callers of tools."""
