"""Target encoding of categorical features."""
