"""Change detection for one channel, by Sakurai's dynamic model selection (DMS).

A stream is modelled as a sequence of regimes, each an autoregression of some order. Models are
compared by their code length, which is the negative log of their predictive density (the MDL
principle). "The thesis" in this package is Sakurai's.

A tracker keeps a fixed number of candidates for the time of the last change. Each candidate
occupies a *slot*, which fits every order to the observations since that time. The slots together
are the *frontier*, and the slot of the current regime is the *incumbent*.

- `dms/` maintains the frontier. It fits each slot's models, computes their densities for the next
  observation, and accumulates each slot's odds. It also estimates the order.
- `null/` models "no change" where an autoregression does that badly, as with heavy tails, bursts or
  a wandering level. It supplies the null density, which a slot must beat as well as the
  incumbent's. It also runs Shiryaev-Roberts tests for small changes.
- `alarms.py` combines the slots' odds with those tests, compares the result with the threshold, and
  applies the vetoes. The slot that raises an alarm becomes the incumbent.
- `step.py` calls these three for one observation. Read it first to see the whole algorithm.
- `tracker.py` has `Tracker`, the class that the service uses. It owns the state, runs `step` over a
  batch in compiled code, and turns the outcome into a `Finding`.

`state.py` gathers every part's state into one record, and `shapes.py` names the array shapes.
Wherever a kernel takes `on`, that is the array of switches from `mechanisms.switches`.
"""
