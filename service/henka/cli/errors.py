"""Errors that a command reports without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from henka.schema.errors import InvalidInputError


class CommandError(Exception):
    """A failure that the user can fix. It ends the command with one line and status 1."""


@contextmanager
def settings_as_options() -> Iterator[None]:
    """Report an invalid setting as a `CommandError` that names its command-line option."""
    try:
        yield
    except InvalidInputError as error:
        raise CommandError(f"--{error.field.replace('_', '-')}: {error.reason}") from None
