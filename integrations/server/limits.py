"""How much a server takes on."""

from dataclasses import asdict, dataclass

from veraguard.errors import InputError


@dataclass(frozen=True)
class Limits:
    max_requests: int = 128
    max_body_bytes: int = 2**20
    max_chat_bytes: int = 24 * 2**20  # Chat requests carry images.
    timeout: float = 300

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, int | float) or not value > 0:
                raise InputError(f"{name} must be a number above 0, not {value!r}")
