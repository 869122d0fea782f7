"""What a user can do with a model. Each kind of model has a folder, and `registry` is the only way to one."""
