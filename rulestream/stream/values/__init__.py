"""Names, numbers and times, as people and programs write them."""
