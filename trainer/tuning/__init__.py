"""`veraguard tune`: measures the guard on a user's labelled text, and fits it to that text."""
