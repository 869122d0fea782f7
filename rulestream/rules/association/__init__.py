"""Association rules: counting itemsets, and reading rules from the counts."""
