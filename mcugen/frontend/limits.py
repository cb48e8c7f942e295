"""The largest model that mcugen takes. Each limit is checked before the memory for it is allocated."""

MIB = 1 << 20

FILE_BYTES = 256 * MIB
TENSOR_BYTES = 256 * MIB
OPERATORS = 20_000
TENSORS = 200_000  # likewise buffers, and all operands together
RANK = 16
CONDITIONAL_BRANCHES = 200  # of #if and its kin, in a model that is given as C source
WINDOW = 1 << 20  # a window's extent and stride along one axis, and the pixels of its padding
UPSAMPLING = 512  # the stride of a transposed convolution
FFT_LENGTH = 1 << 16
FILTER_BANK = 1 << 22  # its channels times its bins
TIME_STEPS = 100_000  # of one LSTM
CUSTOM_TENSORS = 32  # of one operator that the user writes, each of which is an argument in C
NESTING = 8  # of WHILE and IF in each other
NODES = 100_000  # after import, with a copy of a subgraph for each operator that calls it
DETECTIONS = 10_000  # slots in the outputs of a detector
COMPUTED_CONSTANT_BYTES = 16 * MIB  # by how much evaluating operators at import may grow the constants


def too_large(what: str, limit: int, unit: str = "") -> str:
    amount = f"{limit // MIB} MiB" if unit == "bytes" else f"{limit:,} {unit}".strip()
    return f"{what} is too large: the limit is {amount}. Make the model smaller, or export it again if it is corrupt."
