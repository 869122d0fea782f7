"""Timings beside peers, in one run. `python -m benchmarks [NAME...]` prints them as Markdown tables."""
