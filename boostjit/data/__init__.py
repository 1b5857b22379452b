"""From the caller's table to what trees are grown on: table → schema → bins → bundles → storage."""
