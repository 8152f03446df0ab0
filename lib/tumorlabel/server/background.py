"""Work that goes on between requests, and gives way to them."""

import logging
import threading
import time
import traceback
from collections.abc import Callable

logger = logging.getLogger(__name__)

QUIET_SECONDS = 0.25
MOST_PATIENCE_SECONDS = 5
REST_PER_WORK = 50


class Background:
    def __init__(self) -> None:
        self._busy_until = 0.0

    def note_annotator(self) -> None:
        self._busy_until = time.monotonic() + QUIET_SECONDS

    def give_way(self) -> None:
        """Wait for a pause in the annotators' requests, though not for ever."""
        deadline = time.monotonic() + MOST_PATIENCE_SECONDS
        while (wait := min(self._busy_until, deadline) - time.monotonic()) > 0:
            time.sleep(wait)

    def repeat(self, work: Callable[[], object], *, seconds: float, at_most: float | None = None) -> None:
        """Do `work` every so many `seconds`. Slow work rests up to `at_most`, unless it returns that it found some."""

        def loop() -> None:
            rest, last_failure = seconds, None
            while True:
                time.sleep(rest)
                self.give_way()
                start, found = time.monotonic(), None
                try:
                    found = work()
                    last_failure = None
                except Exception as error:
                    if type(error) is not last_failure:
                        log_failure(error)
                    last_failure = type(error)
                earned = (1 if found else REST_PER_WORK) * (time.monotonic() - start)
                rest = max(seconds, min(at_most or seconds, earned))

        threading.Thread(target=loop, daemon=True).start()


def log_failure(error: BaseException) -> None:
    """Log where an error arose but not its message, which may name a patient."""
    cause = f" ({error.strerror})" if isinstance(error, OSError) else ""
    logger.error("%s%s at\n%s", type(error).__name__, cause, "".join(traceback.format_tb(error.__traceback__)))
