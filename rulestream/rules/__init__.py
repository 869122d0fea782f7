"""The rule engines. They know arrays, and nothing of Kafka, SQLite or messages."""
