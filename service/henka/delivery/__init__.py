"""Getting alarms to those who wait for them."""
