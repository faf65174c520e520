"""Notifications about incidents, for chat, pagers and webhooks.

`dispatcher` picks the incidents that have changed. `notifier` routes each to its channels, and `events`
decides whether the change is news. Messages wait in the `outbox` until a `sender` has delivered them.
"""

from rca_agent.daemon.notifications.notifier import Notifier
from rca_agent.daemon.notifications.outbox import ChannelStatus, Outbox

__all__ = ["ChannelStatus", "Notifier", "Outbox"]
