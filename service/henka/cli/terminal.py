"""Makes users' text safe to print."""


def printable(text: str) -> str:
    """Keep users' text from steering the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)
