"""The REST, WebSocket and metrics interfaces. They only translate to and from the layers below."""
