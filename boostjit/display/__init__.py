"""Live curves and summaries, as notebooks show them."""
