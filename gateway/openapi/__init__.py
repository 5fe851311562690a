"""The caller's tools as an OpenAPI tool server, with one operation for each."""
