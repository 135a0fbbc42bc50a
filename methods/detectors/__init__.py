"""IMDP-HDL, its ablations and its baselines."""
