"""The program on one shared graph: weights fitted to hidden facts, and inference from a question backwards."""
