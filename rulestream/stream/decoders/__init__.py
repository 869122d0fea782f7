"""The encodings of messages, a module for each."""
