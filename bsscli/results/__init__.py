"""A result's folder: staging, writing, and the pages."""
