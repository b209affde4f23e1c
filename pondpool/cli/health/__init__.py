"""What `status`, `top` and `doctor` are made of."""
