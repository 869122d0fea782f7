"""A classifier as SQL, as Python or as PMML. Each gives the probabilities that `predict` gives."""
