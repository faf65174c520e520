"""A note on each PagerDuty incident that one of our alerts paged. Nothing here can open or change one."""

from rca_agent.daemon.notifications.channels.pagerduty.notes import PagerDuty

__all__ = ["PagerDuty"]
