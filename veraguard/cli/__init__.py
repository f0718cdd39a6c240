"""The `veraguard` command."""
