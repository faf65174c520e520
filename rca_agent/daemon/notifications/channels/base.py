"""The interface of a channel, and the errors by which it reports on a delivery."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from rca_agent.daemon.notifications.messages import Notification
from rca_agent.daemon.notifications.outbox import Message, Outbox


@dataclass
class DeliveryError(Exception):
    reason: str  # is shown and stored, so it must not quote the address or the reply's free text
    permanent: bool = False
    retry_after: float | None = None  # seconds for which the service wants no request at all


class NotReady(Exception):
    """Nothing has failed, but the message has to wait."""


class NothingToSend(Exception):
    """The message has become unnecessary. No request was made, so the channel's health is unchanged."""


class Channel(ABC):
    """A destination for notifications. Its constructor checks its secrets.

    Override `message` to send one message for each event, `update` to keep one message current, or both. What
    they return is stored as JSON, and later passed to `send` as `message.body`.
    """

    name: str  # the key of its messages in the outbox
    spacing = 0.0  # seconds between two messages

    def message(self, notification: Notification) -> object:
        """Returns the body that announces the event, or None if this channel takes no events."""
        return None

    def update(self, notification: Notification) -> object:
        """Returns the body that describes the incident's current state, or None.

        It replaces an unsent update.
        """
        return None

    @abstractmethod
    def send(self, message: Message, outbox: Outbox) -> None:
        """Raises DeliveryError, NotReady, NothingToSend, or InputError for a secret that cannot be read."""
