"""What users see while they work: progress, live curves and summaries in notebooks."""
