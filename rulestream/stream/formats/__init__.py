"""The shapes that a record may have, a module each."""
