"""One module for each published table. Run one with `python -m benchmarks.NAME`."""
