"""Whatever a parser is given, it ends in a result or in an error that is meant for the user.

Each test also knows some input to be valid, by its own rules. That must be accepted, and give the right result.
"""
