"""From gradients to a tree: histograms → splits → partition → frontier → leaf values."""
