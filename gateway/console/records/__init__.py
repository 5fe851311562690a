"""The identity map."""
