"""Dynamic model selection: candidate change times, the models of each, and the DMS recursions."""
