"""The learners that Python users, the commands and the daemon share: an engine with names and a window."""
