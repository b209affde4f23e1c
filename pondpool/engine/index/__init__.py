"""The full-text index: a tantivy cache of the catalog, which any sync can make anew."""
