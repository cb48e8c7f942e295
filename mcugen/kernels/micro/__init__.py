"""Microkernels: inner loops and the packing of their constants. Each package is the family of one instruction set."""
