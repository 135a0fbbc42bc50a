"""Ablation studies, as YAML files."""
