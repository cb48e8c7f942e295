"""Instruction sets: each opcode's spelling, size and meaning in C, and a builder that chooses among them."""
