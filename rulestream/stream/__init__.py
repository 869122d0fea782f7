"""From bytes to batches: sources, formats, names, times and windows."""
