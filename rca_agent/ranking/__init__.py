"""From a window to its likely causes. Start reading at `rank.py`.

`evidence` measures the anomalies, `model` weighs the suspects, `explanation` reads paths and diagnoses off
the result, and `reporting` turns them into a Report.
"""
