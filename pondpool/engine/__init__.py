"""The built-in archive. It returns rows, and runs in workers and one-shot commands."""
