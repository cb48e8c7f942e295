"""Microkernels for the cores with the DSP extension. docs/kernels-dsp.md explains the arithmetic."""
