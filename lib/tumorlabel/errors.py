"""The error that users are meant to read."""

import errno

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause, and every interface shows it."""
