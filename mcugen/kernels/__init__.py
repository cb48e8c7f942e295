"""Kernels: ways to compute a layer in C. docs/architecture.md says how drivers and microkernels share that work."""

from mcugen.kernels.candidate import Candidate, RowReads, Rows
from mcugen.kernels.query import Query
from mcugen.kernels.registry import propose

__all__ = ["Candidate", "Query", "RowReads", "Rows", "propose"]
