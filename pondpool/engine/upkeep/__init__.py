"""Look after the archive: measure, restore, back up, verify and forget."""
