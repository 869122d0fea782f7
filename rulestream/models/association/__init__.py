"""Association rules from baskets, events and table rows."""
