"""The archive: every source record, byte for byte. docs/archive.md gives its format."""
