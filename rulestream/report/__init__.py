"""A model as one HTML page. Its kind gathers the figures, and has the script that draws them."""
