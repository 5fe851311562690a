"""Grants, data scopes and field policies."""
