"""Model files: boostjit's own and LightGBM's. Whatever is read is untrusted."""
