"""The primitives that TFLite operators are lowered to. Import each from its own module."""
