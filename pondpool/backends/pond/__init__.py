"""An existing pond as the store: a supervised binary, or a server at a URL."""
