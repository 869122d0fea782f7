"""Class rules: beam search with covering, its tuning, and the rare-class method."""
