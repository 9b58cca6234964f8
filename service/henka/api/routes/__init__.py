"""The HTTP and WebSocket routes, one module for each part of the API."""
