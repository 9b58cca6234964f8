"""REST, WebSocket and metrics: translation only."""
