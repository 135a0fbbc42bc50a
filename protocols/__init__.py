"""Training recipes, as YAML files."""
