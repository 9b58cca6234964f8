"""What each mechanism buys: the same measures with it switched off."""
