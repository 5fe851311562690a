"""Grants, data scopes, field policies and the identity map, and the decisions made from them."""
