"""One graph that all facts share: too large to join in numpy, so kernels walk it."""
