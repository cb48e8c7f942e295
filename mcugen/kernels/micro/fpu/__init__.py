"""Float kernels for cores with an FPU. Every sum keeps the order and the rounding of the reference."""
