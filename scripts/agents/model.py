"""What the mock model has received."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

GREETING = "hello from seat "


@dataclass(frozen=True)
class Request:
    time: float
    news: list[str]
    tool_result: str | None
    seat: str  # The session whose greeting opened the conversation.


class Model:
    def __init__(self, state: Path) -> None:
        self._state = state
        self._offset = 0
        self._requests: list[Request] = []
        self._last_news: dict[str, tuple[int, list[str]]] = {}

    def forget(self) -> None:
        """A new mock starts its log anew."""
        self._offset = 0
        self._requests = []
        self._last_news = {}

    def requests(self) -> list[Request]:
        """Those of the conversations themselves, without side requests such as for a title."""
        with (self._state / "requests.jsonl").open("rb") as log:
            log.seek(self._offset)
            written = log.read()
        # The last line may be half written.
        whole = written[: written.rfind(b"\n") + 1]
        for line in whole.splitlines(keepends=True):
            self._offset += len(line)
            entry = json.loads(line)
            greeting = re.search(GREETING + r"(\w+)", line.decode())
            if entry["main"]:
                seat = greeting[1] if greeting else ""
                news = self._without_resent(seat, entry["spoken"], entry["news"])
                self._requests.append(Request(entry["time"], news, entry["tool_result"], seat))
        return self._requests

    def _without_resent(self, seat: str, spoken: int, news: list[str]) -> list[str]:
        """Codex drops a request that a new message overtakes, and sends it again with that message added."""
        last_spoken, last_news = self._last_news.get(seat, (0, []))
        self._last_news[seat] = (spoken, news)
        resent, added = news[: len(last_news)], news[len(last_news) :]
        if spoken == last_spoken and resent == last_news and added:
            return added
        return news

    def reply_ends(self) -> list[float]:
        lines = (self._state / "replies.jsonl").read_text().split("\n")[:-1]
        return [json.loads(line)["time"] for line in lines]

    def is_replying(self) -> bool:
        return len(self.reply_ends()) < len(self.requests())

    def has_seen(self, text: str) -> bool:
        """Whether it is anywhere in any request."""
        return text in (self._state / "requests.jsonl").read_text()

    def counts(self, text: str) -> list[int]:
        """For each request, how often the text is in its whole conversation."""
        lines = (self._state / "requests.jsonl").read_text().split("\n")[:-1]
        return [json.dumps(entry["body"]).count(text) for entry in map(json.loads, lines) if entry["main"]]

    @contextmanager
    def outage(self, kind: str) -> Iterator[None]:
        """Fails every turn with an HTTP status, or with `limit` and the seconds until it resets."""
        file = self._state / "outage"
        file.write_text(kind)
        try:
            yield
        finally:
            file.unlink()

    def told(self, text: str) -> list[Request]:
        """A request for each time that the model was told this."""
        return [request for request in self.requests() for news in request.news for _ in range(news.count(text))]
