"""Class rules: association models that have a target."""
