"""What every channel offers the notifier."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from rca_agent.daemon.notifications.messages import Notification
from rca_agent.daemon.notifications.outbox import Message, Outbox


@dataclass
class DeliveryError(Exception):
    reason: str  # shown and stored, so it quotes neither the address nor free text of the reply
    permanent: bool = False
    retry_after: float | None = None  # seconds for which the service wants no request at all


class NotReady(Exception):
    """Nothing has failed, but the message has to wait."""


class NothingToSend(Exception):
    """The service was not asked, so this says nothing about its health."""


class Channel(ABC):
    """Takes a message for each event, or updates, or both. Making one checks its secrets."""

    name: str  # the key of its messages in the outbox
    spacing = 0.0  # seconds between two messages

    def message(self, notification: Notification) -> object:
        """What tells of the event, if this channel takes events."""
        return None

    def update(self, notification: Notification) -> object:
        """The incident's present state, if this channel takes updates. It replaces any unsent update."""
        return None

    @abstractmethod
    def send(self, message: Message, outbox: Outbox) -> None:
        """Raises DeliveryError, NotReady, NothingToSend, or InputError for a secret that cannot be read."""
