"""Plain C for every operator and every target."""
