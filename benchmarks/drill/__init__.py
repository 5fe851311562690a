"""Puts the gateway under load and under faults, on loopback, and checks what it promises."""
