"""The one scoring interface, and its kinds."""
