"""News of incidents for Slack, Grafana or any webhook: written to the outbox, then sent until accepted."""

from rca_agent.daemon.notifications.notifier import Notifier
from rca_agent.daemon.notifications.outbox import ChannelStatus

__all__ = ["ChannelStatus", "Notifier"]
