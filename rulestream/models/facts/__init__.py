"""What the two kinds that learn first-order rules share: documents, and one graph."""
