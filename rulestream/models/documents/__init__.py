"""First-order rules from documents, each a small graph of its own."""
