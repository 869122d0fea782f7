"""The daemon: its ingest loop, the chores behind it, and what it serves over HTTP."""
