"""Delivers alarms to WebSocket subscribers, pollers and webhooks."""
