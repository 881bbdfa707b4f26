"""The folder that `snugalloc run` and `install` put on PYTHONPATH."""
