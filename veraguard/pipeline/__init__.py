"""The one path that every text takes: split, scope, score, decide, reassemble."""
