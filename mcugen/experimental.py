"""Types for writing passes. They may change between releases."""
