"""What the tools take and answer: requests, rows, errors and text layouts."""
