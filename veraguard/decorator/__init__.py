"""`@guarded`: put a guard on whatever a function returns or yields."""

from veraguard.decorator.wrapper import guarded

__all__ = ["guarded"]
