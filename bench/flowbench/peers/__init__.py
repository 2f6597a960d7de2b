"""The other engines. Each module loads a dataset in one engine, and prepares jobs on it."""
