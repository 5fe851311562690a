"""Prometheus metrics: workers record them in files, and the main process serves their sum."""
