"""One of the services that the Apprise library reaches, such as Teams or email."""

import logging
import re
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

from connectors.errors import InputError
from connectors.secrets import current_secret
from rca_agent.config.notifications import AppriseSettings
from rca_agent.daemon.notifications import messages
from rca_agent.daemon.notifications.channels.base import Channel, DeliveryError
from rca_agent.daemon.notifications.messages import Notification
from rca_agent.daemon.notifications.outbox import Message, Outbox

if TYPE_CHECKING:
    import apprise


class Apprise(Channel):
    def __init__(self, name: str, settings: AppriseSettings, timeout: float) -> None:
        self.name, self._settings, self._timeout = name, settings, timeout
        # The loaded service is reused, since it tracks that service's rate limit.
        self._loaded = lru_cache(maxsize=1)(self._load)
        self._service()

    def message(self, notification: Notification) -> object:
        return {
            "title": messages.without_markup(messages.title(notification)),
            "body": messages.plain_text(notification),
            "notify_type": "success" if notification.event == "resolved" else "warning",
        }

    def send(self, message: Message, outbox: Outbox) -> None:
        service = self._service()
        # The text has no markup, and Apprise's escaping for Markdown would break the link.
        written_in = "markdown" if service[0].resolve_format("text") == "markdown" else "text"
        result = service.notify(**msgspec.json.decode(message.body), body_format=written_in)
        if result:
            return
        # Apprise says why only in its log, whose words may quote the URL.
        status = re.search(r"\berror=([3-5]\d\d)\b", " ".join(entry.message for entry in result.logs()))
        if status is None:
            raise DeliveryError("Apprise could not deliver it. Try its URL with `apprise -vv -b test URL`.")
        raise DeliveryError(f"it answered {status[1]}.", retry_after=0 if status[1] == "429" else None)

    def _service(self) -> "apprise.Apprise":
        return self._loaded(current_secret(self._settings.url, self._settings.url_file).strip())

    def _load(self, url: str) -> "apprise.Apprise":
        try:
            import apprise
        except ImportError:
            raise InputError(f"{self.name} needs Apprise. Run pip install 'rca-agent[apprise]'.") from None
        logging.getLogger("apprise").propagate = False  # its messages quote URLs and replies
        # In async mode, services share a pool of threads, so one that hangs would hold up the others.
        asset = apprise.AppriseAsset(async_mode=False, service_timeout=0, app_id="rca-agent")
        service = apprise.Apprise.instantiate(url, asset=asset)
        if service is None or re.search(r"[\s,]\w+://", url):
            raise InputError(f"the url of {self.name} must be one URL of a service that Apprise knows.")
        service.socket_connect_timeout = service.socket_read_timeout = self._timeout
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # which would ignore the service's limit
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        return apprise.Apprise(service, asset=asset)


create = Apprise
