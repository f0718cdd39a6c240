"""Test code that uses a guard, without any weights."""

from veraguard.verifiers.fake import FakeVerifier

__all__ = ["FakeVerifier"]
