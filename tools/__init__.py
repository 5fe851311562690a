"""What the gateway knows about the systems behind it."""
