"""Malware against benign apps, on a feature table, by cross-validation."""
