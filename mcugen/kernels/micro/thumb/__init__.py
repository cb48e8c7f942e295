"""Kernels for cores without DSP instructions. Each is written once, for both Thumb-1 and Thumb-2."""
