"""From a user's Python function to a compiled loop over rows or groups."""
