"""Trains the scope model, which tells claims from sentences that common sense cannot judge."""
