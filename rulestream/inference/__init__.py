"""The Bayesian logic program: grounding, marginals, explanations, and the fitting of its weights."""
