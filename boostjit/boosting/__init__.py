"""The public training API: `Booster`, `train`, `cv`, `compare` and the callbacks."""
