"""Settings, root URLs, the entry point and the error family."""
