"""Telling a person who is watching how the work is going."""
