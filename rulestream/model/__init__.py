"""A learner joined to its SQLite file."""
