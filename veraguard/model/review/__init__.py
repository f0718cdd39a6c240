"""A larger model's second look at the statements that a checkpoint doubts."""
