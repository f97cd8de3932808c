"""A controller's requests to its door. They have a thread of their own, so that the lock never waits for them."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from doorward.doors.client import Client, Unreachable
from doorward.doors.clock import RemoteClock, now_s
from doorward.doors.credentials import Credentials
from doorward.doors.requests.door import AlarmKind, CheckIn, ControllerState, PresentCard, RaiseAlarm
from doorward.errors import DoorwardError

CHECK_IN_S = 1.0
CARD_LASTS_S = 2.0  # after that, someone else may be at the door


class Uplink:
    def __init__(
        self, credentials: Credentials, state: Callable[[], ControllerState], say: Callable[[str], None]
    ) -> None:
        self._client = Client(credentials, timeout_s=CHECK_IN_S)
        self._state, self._say = state, say
        self.clock = RemoteClock()
        self.door: str | None = None
        self._alarms: deque[tuple[AlarmKind, float]] = deque(maxlen=1000)
        self._cards: deque[tuple[str, float]] = deque(maxlen=1)
        self._wanted = threading.Event()
        self._said = ""
        self.hearing = False  # whether events arrive, which the controller's thread knows

    def hurry(self) -> None:
        self._wanted.set()

    def raise_alarm(self, kind: AlarmKind) -> None:
        """It is kept until the door has logged it."""
        self._alarms.append((kind, now_s()))
        self.hurry()

    def present(self, card: str) -> None:
        self._cards.append((card, now_s()))
        self.hurry()

    def run(self, stopping: threading.Event) -> None:
        with self._client:
            while not stopping.is_set():
                self._wanted.clear()
                try:
                    self._exchange()
                    self._tell(f"listening to {self.door}" if self.hearing else f"waiting for events from {self.door}")
                except Unreachable:
                    self._tell(f"waiting for the door at {self._client.credentials.control}")
                    continue
                except DoorwardError as error:
                    self._tell(str(error))
                self._wanted.wait(CHECK_IN_S)

    def _exchange(self) -> None:
        self._client.connect()  # first, or the wait for it would count against the reading
        asked_s = now_s()
        reply = self._client.call(CheckIn(state=self._state()))
        self.door = reply.door
        self.clock.learn(reply.clock, asked_s)
        with suppress(IndexError):
            card, read_s = self._cards.pop()
            if now_s() - read_s < CARD_LASTS_S:
                self._client.call(PresentCard(card=card))
        while self._alarms:
            kind, raised_s = self._alarms[0]
            self._client.call(RaiseAlarm(kind=kind, ago_s=now_s() - raised_s))
            self._alarms.popleft()

    def _tell(self, news: str) -> None:
        if news != self._said:
            self._say(news)
        self._said = news
