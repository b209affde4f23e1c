"""Scope, redaction and the byte budget. Pure: nothing here does I/O."""
