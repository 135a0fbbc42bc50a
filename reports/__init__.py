"""Writers of tables and plots."""
