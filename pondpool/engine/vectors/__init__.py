"""Search by meaning. `store` is light; the other modules need the `vector` extra."""
