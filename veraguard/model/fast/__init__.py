"""The fast path for T5 backbones. `Network` is the reference that it is tested against."""
