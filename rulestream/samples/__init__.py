"""Small generated samples, for the demo and the manual."""
