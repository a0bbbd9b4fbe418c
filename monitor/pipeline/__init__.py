"""The pass: plan, read, measure, judge, commit, notify. Start with `run.py`."""
