"""The daemon: its ingest loop and its metrics."""
