"""WordNet: the words of a predicate, how alike they are, and from that a prior for each rule."""
