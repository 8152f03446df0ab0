"""Errors that a server answers with a status of their own."""

import errno

from tumorlabel.errors import InputError


class NotFoundError(InputError):
    """No image, label or model has that name."""


class ConflictError(InputError):
    """The request clashes with what is stored or running."""


class UnavailableError(InputError):
    """Where the studies lie cannot be reached just now."""


def cut_short() -> OSError:
    """For a write by ITK, which does not say why it failed."""
    return OSError(errno.ENOSPC, "No space left, it seems, since a file was cut short")
