"""The deterministic planner of requests in English and Chinese."""
