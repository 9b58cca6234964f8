"""The server under load, beside two simpler servers. Everything stays on loopback."""
