"""From feature values to bins: edges, assigning bins, bundling and storage."""
