import os

# Before the libraries that read them are imported: draw off screen, and never spin on a busy core.
os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
