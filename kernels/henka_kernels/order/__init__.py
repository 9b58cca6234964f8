"""One channel: Sakurai's dynamic model selection on a bounded frontier, and MDL change alarms.

`tracker.Tracker` is the way in. `step.py` shows how the pieces meet on one observation.
"""
