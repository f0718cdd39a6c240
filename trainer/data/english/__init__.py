"""Just enough English grammar to turn questions and triples into statements."""
