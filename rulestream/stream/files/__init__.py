"""Files and pipes as a source."""
