"""The company's OpenID Connect provider, and the checks on its tokens."""
