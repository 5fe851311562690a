"""Users, roles, linked accounts, tokens and sign-in."""
