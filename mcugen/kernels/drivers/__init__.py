"""Drivers own the loops round an inner product: padding, groups, layouts, bands and overlap."""
