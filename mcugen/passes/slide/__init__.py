"""Sliding windows: a run takes the newest entries, and recalls from its state what earlier runs computed.

A *row* is one position of a tensor along its time axis. `rules` says which rows each operator reads, `tracks` finds the
rows that repeat from run to run, `plans` weighs which tensors keep a history, and `build` writes the new graph.
"""
