"""Writes that are whole or absent after a crash or a power cut, and one writer at a time."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tumorlabel.errors import ConflictError, InputError


def sync(path: Path) -> None:
    """Force a file's bytes, or a folder's names, onto the disk."""
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: Path) -> None:
    """Never makes parents: a workspace that was moved away must not grow again where nobody will look for it."""
    if not path.is_dir():
        path.mkdir(exist_ok=True)
        sync(path.parent)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a draft to write; it takes the place of `path` in one step."""
    make_folder(path.parent)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if durable:
            sync(draft)
        draft.replace(path)
    if durable:
        sync(path.parent)


def write_json(path: Path, content: Any, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as draft:
        draft.write_text(json.dumps(content))


@contextmanager
def sole_writer(lock: Path, *, if_busy: str, if_unwritable: str) -> Iterator[None]:
    """Make the lock's folder and hold it, or refuse at once. A killed holder leaves it free."""
    from filelock import FileLock, Timeout  # A click from the command line need not wait for this import.

    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(lock).acquire(timeout=0)
    except Timeout:
        raise ConflictError(if_busy) from None
    except OSError as error:
        raise InputError(f"Cannot write to {lock.parent} ({error.strerror}). {if_unwritable}") from error
    with held:
        yield
