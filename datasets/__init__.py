"""Corpus readers, and one YAML file per named dataset."""
