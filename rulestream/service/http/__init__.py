"""The HTTP API, and the worker processes that answer it."""
