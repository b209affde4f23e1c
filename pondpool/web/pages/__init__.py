"""A module for each page of the viewer. An endpoint asks the pipeline, and names a template."""
