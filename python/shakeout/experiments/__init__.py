"""Experiments: sweeps of runs, and what is concluded from them."""
