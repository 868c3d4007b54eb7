"""What the operator is told: conditions that stand until they clear, and events that happen once."""

import enum
import threading
import time
from dataclasses import dataclass, field, replace

_KEPT = 200
_SAME_EVENT_S = 40.0


class Severity(enum.IntEnum):
    INFO = 0
    WARNING = 1
    DANGER = 2


@dataclass(frozen=True)
class Alert:
    severity: Severity
    text: str
    wall_time_s: float
    key: str | None = None
    """Set while the condition stands."""
    spoken: str | None = None
    """A few words to say aloud, with an alarm sound, for as long as the condition stands."""
    has_ended: bool = False
    at_s: float = field(default_factory=time.monotonic, compare=False)
    """Orders the list, since the wall clock can jump."""


class Alerts:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self.revision = 0
        self._lock = threading.Lock()
        self._standing: dict[str, Alert] = {}
        self._past: list[Alert] = []

    def post(self, severity: Severity, text: str) -> None:
        """An event. One that repeats, such as a pre-arm text, moves to the top rather than filling the list."""
        self._remember(Alert(severity, text, time.time()))

    def set(self, key: str, severity: Severity, text: str, spoken: str | None = None) -> None:
        """A condition. Setting it again only updates its words."""
        with self._lock:
            old = self._standing.get(key)
            new = Alert(severity, text, time.time(), key, spoken)
            new = replace(new, wall_time_s=old.wall_time_s, at_s=old.at_s) if old else new
            if new != old:
                self._standing[key] = new
                self.revision += 1

    def clear(self, key: str, text: str | None = None) -> None:
        """Ends a condition, if it stands, and then posts `text`."""
        with self._lock:
            ended = self._standing.pop(key, None)
        if ended is not None:
            self.revision += 1
            if ended.severity > Severity.INFO:
                self._remember(replace(ended, key=None, spoken=None, has_ended=True))
            if text:
                self.post(Severity.INFO, text)

    def _remember(self, alert: Alert) -> None:
        with self._lock:
            others = [old for old in self._past if old.text != alert.text or abs(alert.at_s - old.at_s) > _SAME_EVENT_S]
            self._past = sorted([alert, *others], key=lambda each: each.at_s, reverse=True)[:_KEPT]
            self.revision += 1

    def is_set(self, key: str) -> bool:
        return key in self._standing

    @property
    def standing(self) -> list[Alert]:
        """The worst first."""
        with self._lock:
            return sorted(self._standing.values(), key=lambda alert: (alert.severity, alert.at_s), reverse=True)

    @property
    def all(self) -> list[Alert]:
        """Standing conditions, then the past, newest first."""
        return self.standing + self._past
