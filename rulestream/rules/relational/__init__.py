"""First-order rules whose bodies are paths: the graph, its paths, their counts and the rules' syntax."""
