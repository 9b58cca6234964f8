"""Fits users' text into a sentence."""


def escaped(text: str) -> str:
    """Escape any control characters, since a sentence is one line and may reach a terminal."""
    return text if text.isprintable() else ascii(text)


def shortened(text: str, most_chars: int) -> str:
    return text if len(text) <= most_chars else f"{text[: most_chars - 1]}…"
