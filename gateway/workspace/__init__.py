"""The pages at `/`, for the people who use the tools."""
