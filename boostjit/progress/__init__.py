"""Progress reports for a terminal or a notebook."""
