"""Code as data: routines of instruction records, and C functions of statements. Text and cost derive from both."""
