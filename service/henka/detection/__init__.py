"""Change detection on one stream: observations in, alarms out. It uses no store and no asyncio."""
