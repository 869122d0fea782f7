"""The model's SQLite file: its tables, checksums, migrations and outbox, and the background job."""
