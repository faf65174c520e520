from tests.notifications.conftest import database, incident, notifier, receiver

__all__ = ["database", "incident", "notifier", "receiver"]
