"""The catalog: sessions and messages as SQL rows, derived from the archive and redacted."""
