"""First-order rules from triples that form one graph."""
