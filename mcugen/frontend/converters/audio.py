"""The Signal operators of TFLite Micro's audio front end."""

from dataclasses import replace

import numpy as np

from mcugen.fixedpoint import ints
from mcugen.frontend import limits
from mcugen.frontend.call import Call, converts
from mcugen.frontend.context import context_of
from mcugen.frontend.custom_options import CustomOptions
from mcugen.frontend.tensors import Blocked
from mcugen.ir import INT32, UINT32, Array, Node, require
from mcugen.ops import audio
from mcugen.ops.fft import Rfft, radices
from mcugen.ops.formula import Cast
from mcugen.ops.movement import Concat, Reshape, Slice

SPECTRAL_SUBTRACTION = "SignalFilterBankSpectralSubtraction"
_FFT_TYPES = {"float32": 0, "int32": 2, "int16": 7}  # with their numbers in the schema
_LONGEST_MASK = 8  # operators between the energies and their filter bank


def _options(call: Call, *names: str) -> CustomOptions:
    """TFLite Micro finds these by their position, so one more would mislead it."""
    options = CustomOptions(call.operator)
    options.allow_only(*names)
    return options


def _vector(call: Call, index: int, kind: str, role: str) -> Node:
    node = call.input(index)
    require(
        call.tensor(index).type == kind and node.type.rank == 1, f"its {role} is {node.type}, not a vector of {kind}"
    )
    return node


def _table(call: Call, index: int, role: str) -> Array:
    _vector(call, index, "int16", role)
    return call.constant(index, role)


@converts("SignalWindow", custom=True, types=("int16",))
def window(call: Call) -> Node:
    samples, weights = call.input(), _vector(call, 1, "int16", "window")
    length = weights.type.count
    require(
        length > 0 and samples.type.count % length == 0, f"{samples.type} is no whole number of windows of {length}"
    )
    frames = call.reshape(samples, (samples.type.count // length, length))
    tapered = call.elementwise(audio.Taper(_options(call, "shift").integer("shift", 0, 31)), frames, weights)
    return call.reshape(tapered, samples.type.shape)


@converts("SignalFftAutoScale", custom=True, types=("int16",))
def auto_scale(call: Call) -> tuple[Node, Node]:
    samples = _vector(call, 0, "int16", "input")
    bits = call.emit(audio.Headroom(), samples)
    return call.elementwise(audio.Amplify(), samples, bits), call.reshape(bits, ())


@converts("SignalRfft", custom=True, types=tuple(_FFT_TYPES), options="even lengths with no prime factor above 5")
def rfft(call: Call) -> Node:
    options, signal = _options(call, "T", "fft_length"), call.input()
    length = options.integer("fft_length", 4, limits.FFT_LENGTH)
    require(options.integer("T") == _FFT_TYPES[call.tensor(0).type], f"its option T is not the type of {signal.type}")
    if length % 2 or not radices(length // 2):
        raise Blocked(
            f"its fft_length is {length}, which TFLite Micro cannot run either. Export it with an even length that "
            f"has no prime factor above 5, such as {1 << length.bit_length()}."
        )
    require(signal.type.rank > 0, "its input has no axis")
    *frames, samples = signal.type.shape
    if samples % 2:
        signal = call.emit(Concat(len(frames)), signal, call.literal(np.zeros((*frames, 1)), signal.type.dtype))
    return call.emit(Rfft(length, signal.type.dtype), signal)


@converts("SignalEnergy", custom=True, types=("int16",), options="bins outside its range are 0")
def energy(call: Call) -> Node:
    options, spectrum = _options(call, "end_index", "start_index"), _vector(call, 0, "int16", "input")
    require(len(call.output.shape) == 1, "its output is no vector")
    return call.emit(
        audio.Energy(options.integer("start_index"), options.integer("end_index"), *call.output.shape), spectrum
    )


def _bins_in(node: Node, depth: int = 0) -> tuple[Node | None, Array]:
    """Looks through moves of 32-bit words. Gives their source, and each element's position there; -1 for a zero."""
    if node.constant is not None and not node.constant.any():
        return None, np.full(node.type.shape, -1)
    is_cast = isinstance(node.op, Cast) and {node.type.dtype, node.inputs[0].type.dtype} == {INT32, UINT32}
    if depth < _LONGEST_MASK and len(node.inputs) <= 3 and (is_cast or isinstance(node.op, Concat | Reshape | Slice)):
        sources, positions = zip(*(_bins_in(source, depth + 1) for source in node.inputs), strict=True)
        if len(found := set(sources) - {None}) == 1:
            return found.pop(), positions[0] if is_cast else node.op.evaluate(*positions)
    return node, np.arange(node.type.count).reshape(node.type.shape)


def _unmasked(energies: Node) -> tuple[Node, Array]:
    """Exports clear the unused bins with casts, a slice and a concatenation. Weights of 0 do that for nothing."""
    source, positions = _bins_in(energies)
    is_kept = positions >= 0
    if source and source.type == energies.type and np.array_equal(positions[is_kept], np.flatnonzero(is_kept)):
        return source, is_kept
    return energies, np.ones(energies.type.count, bool)


@converts("SignalFilterBank", custom=True, types=("uint32",))
def filter_bank(call: Call) -> Node:
    """The model has a band of bins between each two channels, which is weighted for one and unweighted for the next."""
    channels = _options(call, "num_channels").integer("num_channels", 1)
    energies, is_kept = _unmasked(_vector(call, 0, "uint32", "input"))
    roles = "weights", "unweights", "frequency starts", "weight starts", "channel widths"
    weights, unweights, *bands = (ints(_table(call, index, role)) for index, role in enumerate(roles, 1))
    require(min(map(len, bands)) > channels, f"its tables are too short for {channels} channels")
    if channels * energies.type.count > limits.FILTER_BANK:
        raise Blocked(limits.too_large("the filter bank", limits.FILTER_BANK, "channels times bins"))
    matrix = np.zeros((channels + 2, energies.type.count), INT32)
    for band, (first, offset, width) in enumerate(zip(*(table[: channels + 1] for table in bands), strict=True)):
        if width > 0:
            require(0 <= first <= energies.type.count - width, f"band {band} lies outside {energies.type}")
            require(0 <= offset <= min(weights.size, unweights.size) - width, f"band {band} lies outside its weights")
            matrix[band : band + 2, first : first + width] += [weights[offset:][:width], unweights[offset:][:width]]
    rows = matrix[1:-1] * is_kept
    runs = [np.trim_zeros(row) for row in rows]
    op = audio.FilterBank((rows != 0).argmax(axis=1), ints(list(map(len, runs))), np.concatenate(runs))
    return call.emit(op, energies)


@converts("SignalFilterBankSquareRoot", custom=True, types=("uint64",))
def square_root(call: Call) -> Node:
    bits = call.input(1)
    require(bits.type.dtype == INT32 and bits.type.count == 1, f"its scale is {bits.type}, not one int32")
    return call.elementwise(audio.SquareRoot(), _vector(call, 0, "uint64", "input"), call.reshape(bits, (1,)))


@converts(SPECTRAL_SUBTRACTION, custom=True, types=("uint32",), options="its noise estimate is state")
def spectral_subtraction(call: Call) -> tuple[Node, Node]:
    even, odd = ("smoothing", "one_minus_smoothing"), ("alternate_smoothing", "alternate_one_minus_smoothing")
    others = "clamping", "min_signal_remaining", "num_channels", "smoothing_bits", "spectral_subtraction_bits"
    options, signal = _options(call, *even, *odd, *others), _vector(call, 0, "uint32", "input")
    require(options.integer("num_channels") == signal.type.count, f"its num_channels does not match {signal.type}")
    left, right = options.integer("smoothing_bits", 0, 31), options.integer("spectral_subtraction_bits", 0, 63)
    weights = [(options.integer(new), options.integer(old)) for new, old in (even, odd)]
    track = audio.TrackNoise(weights[0], weights[1], left, right, bool(options.integer("clamping", 0, 1)))

    variables, estimate = context_of(call).variables, replace(call.output, name="noise estimate")
    noise = call.emit(track, signal, variables.claim(estimate, np.zeros(signal.type.shape, UINT32)))
    variables.write(estimate, noise)
    return call.elementwise(
        audio.SubtractNoise(left, options.integer("min_signal_remaining"), right), signal, noise
    ), noise


@converts("SignalPCAN", custom=True, types=("uint32",))
def pcan(call: Call) -> Node:
    signal, noise = _vector(call, 0, "uint32", "input"), _vector(call, 1, "uint32", "noise estimate")
    require(signal.type == noise.type, f"its noise estimate {noise.type} does not match {signal.type}")
    table, right = _table(call, 2, "gain table"), _options(call, "snr_shift").integer("snr_shift", 0, 63)
    require(
        table.size >= audio.GAIN_TABLE_SIZE, f"its gain table has {table.size} entries, not {audio.GAIN_TABLE_SIZE}"
    )
    return call.elementwise(audio.GainControl(table[: audio.GAIN_TABLE_SIZE], right), signal, noise)


@converts("SignalFilterBankLog", custom=True, types=("uint32",))
def logarithm(call: Call) -> Node:
    options = _options(call, "input_correction_bits", "output_scale")
    op = audio.Logarithm(options.integer("input_correction_bits", 0, 31), options.integer("output_scale"))
    return call.elementwise(op, _vector(call, 0, "uint32", "input"))
