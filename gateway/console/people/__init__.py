"""Users, roles, linked accounts and tokens."""
