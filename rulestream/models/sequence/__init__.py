"""Sequential rules: what follows what, and how soon."""
