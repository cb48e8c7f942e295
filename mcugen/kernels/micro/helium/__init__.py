"""Kernels for Helium, the vector extension of the Cortex-M55 and M85. docs/kernels-helium.md explains them."""
