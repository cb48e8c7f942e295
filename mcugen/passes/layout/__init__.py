"""Everything that moves or removes a transpose."""
