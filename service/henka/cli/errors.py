class CommandError(Exception):
    """A failure that the user can mend. It ends the command with one line and status 1."""
