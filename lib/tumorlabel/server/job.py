"""A long task that runs once at a time, with a status in the form that MONAI Label's clients read."""

import threading
import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Any

from tumorlabel.errors import ConflictError, InputError, NotFoundError
from tumorlabel.server.background import log_failure


class Job:
    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._status: dict[str, Any] = {}
        self.stopping = threading.Event()

    @property
    def is_running(self) -> bool:
        return self._status.get("status") == "RUNNING"

    def start(self, model: str, work: Callable[[], None]) -> None:
        with self._lock:
            if self.is_running:
                raise ConflictError(f"{self._name} is running already. Wait for it, or stop it.")
            self.stopping.clear()
            # Slicer reads the last of the details, so there is always one.
            running = {"status": "RUNNING", "start_ts": _now(), "details": ["Started"]}
            self._status = {"id": uuid.uuid4().hex, "model": model, **running}
            thread = threading.Thread(target=self._run, args=(work,), daemon=True)
            thread.start()
            self._thread = thread

    def report(self, message: str, **figures: Any) -> None:
        self._status = self._status | figures | {"details": [message]}

    def status(self, *, only_running: bool = False) -> dict[str, Any]:
        if not self._status or (only_running and not self.is_running):
            raise NotFoundError(f"{self._name} is not running.")
        return self._status

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def stop(self) -> dict[str, Any] | None:
        with self._lock:
            if not self.is_running:
                return None
            self.stopping.set()
            self.wait()
            return self._status

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
            end = "STOPPED" if self.stopping.is_set() else "DONE"
        except Exception as error:
            log_failure(error)
            self.report(str(error) if isinstance(error, InputError | OSError) else f"Failed: {type(error).__name__}")
            end = "ERROR"
        self._status = self._status | {"status": end, "end_ts": _now()}


def _now() -> str:
    return datetime.now().strftime("%Y-%m-%d %H:%M:%S")
