"""Sum tokens, and estimate the cost that harnesses do not record."""
