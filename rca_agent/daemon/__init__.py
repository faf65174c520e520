"""The long-running service: schedule, alerts, incidents, store, HTTP and notifications."""
