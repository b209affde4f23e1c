"""How the archive and the running services are doing, for any front to show."""
