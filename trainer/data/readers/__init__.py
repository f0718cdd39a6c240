"""One function for each layout of public data: a path in, items or entries out."""
