"""How the file stores its weights, which matters to interpreters and not to the graph."""

import tflite


def has_buffers_by_offset(content: bytes) -> bool:
    """Whether weights lie after the flatbuffer. `content` is a model that has been read without error."""
    model = tflite.Model.GetRootAs(content, 0)
    return any(model.Buffers(index).Offset() > 1 for index in range(model.BuffersLength()))
