"""`veraguard batch`: check one column of a file, in a job that survives being killed."""

__all__: list[str] = []
