"""Stored plans of tool calls that a person approves."""
