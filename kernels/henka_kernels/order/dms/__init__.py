"""Dynamic model selection: candidate change times, the models of each, and the DMS recursions.

- `frontier.py` keeps the candidates and their odds, and `birth.py` starts a new one.
- `bank.py` fits their autoregressions, and `code.py` turns the prediction errors into densities.
  `ties.py` puts a floor under the variances.
- `fixed_share.py`, `switching.py` and `resetting.py` are the thesis's three recursions. They are
  reported to users, and raise no alarms.
- `vote.py` chooses the reported order.
"""
