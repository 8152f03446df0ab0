"""Kinds of bad input that a server answers with a status of their own."""

from tumorlabel.errors import InputError


class NotFoundError(InputError):
    """No image, label or model has that name."""


class ConflictError(InputError):
    """The request clashes with what is stored or running."""
