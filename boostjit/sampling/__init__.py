"""Which rows and features a tree is grown on."""
