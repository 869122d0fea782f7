"""Sequential patterns: counting them, and telling which of their rules order explains."""
