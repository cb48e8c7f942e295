"""Builders for inner loops. One description renders as inline assembly and as its plain C twin."""
