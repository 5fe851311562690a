"""Times every feature through the interface that people call."""
