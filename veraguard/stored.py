"""What all stored files share: a format version, replacement as a whole, and a writer's lock."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import AfterValidator

from veraguard.errors import InputError


def check_format(
    version: object, newest: int, name: object, error: type[Exception] = InputError
) -> int:
    """Return `version`, or raise `error` if it is no number or is later than `newest`."""
    if not isinstance(version, int):
        raise error(f"{name} has no format_version that is a whole number")
    if version > newest:
        raise error(f"{name} has format {version}; upgrade veraguard to read it")
    return version


def format_up_to(newest: int, name: str) -> AfterValidator:
    """`check_format` for a pydantic field: `Annotated[int, format_up_to(1, "this report")]`."""
    return AfterValidator(lambda version: check_format(version, newest, name))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` once the block succeeds.

    It lies in a folder with a fixed name, so the next write clears all that a killed one left,
    even the randomly named files that safetensors makes.
    """
    folder = path.with_name(f".{path.name}.draft")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    draft = folder / path.name
    try:
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def sole_writer(target: Path, lock_file: Path) -> Iterator[None]:
    """Refuse to start if another run is writing `target`. The lock ends with its process."""
    from filelock import FileLock, Timeout

    lock = FileLock(lock_file, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is using {target}; wait for it, or stop it") from None
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}") from error
    try:
        yield
    finally:
        # While it is still held, so that it is never another run's lock that goes.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()
