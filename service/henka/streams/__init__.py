"""Settings, observations, alarms and the detector, and the one path that ingests into a store."""
