"""Read sessions and messages by id, within one scope."""
