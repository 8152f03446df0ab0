"""What each annotator was shown, so that a submit can be held against it. In memory, so that no click waits."""

import threading

from cachetools import LRUCache

from tumorlabel.store.content import Decoded
from tumorlabel.store.errors import ConflictError

REMEMBERED = 10_000


class Witness:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shown: LRUCache[tuple[str, str], str] = LRUCache(REMEMBERED)
        self._proposers: LRUCache[tuple[str, str], tuple[str, str]] = LRUCache(REMEMBERED)

    def saw_image(self, annotator: str, image: str, decoded: Decoded) -> None:
        with self._lock:
            self._shown[annotator, image] = decoded.pixels

    def saw_mask(self, annotator: str, decoded: Decoded, model: str, version: str) -> None:
        with self._lock:  # by pixels, so that it outlasts the step from a session to an upload
            self._proposers[annotator, decoded.pixels] = model, version

    def require_unchanged(self, annotator: str, image: str, decoded: Decoded) -> None:
        with self._lock:
            shown = self._shown.get((annotator, image), decoded.pixels)
        if shown != decoded.pixels:
            raise ConflictError(
                f"The image {image!r} was replaced after you opened it. Save your outline to a file, and open it again."
            )

    def proposer(self, annotator: str, decoded: Decoded) -> tuple[str, str] | None:
        """The name and version of the model that last gave this annotator a mask of this image."""
        with self._lock:
            return self._proposers.get((annotator, decoded.pixels))
