"""Plain C for 32-bit cores with a fast multiplier. Tiles are sized by the count of registers."""
