"""Learning without labels: the views, the truncated SVD and the losses."""
