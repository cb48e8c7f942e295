"""A convolution with ReLU and a 1x1 convolution after it, trained in numpy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


class Network:
    """It takes images of one channel, and gives a row of outputs for each position of its window."""

    def __init__(self, rng, window, stride, units, outputs):
        self.window, self.stride, taps = window, stride, window[0] * window[1]
        first, second = rng.normal(0, taps**-0.5, (taps, units)), rng.normal(0, units**-0.5, (units, outputs))
        self.parameters = [x.astype(np.float32) for x in (first, np.zeros(units), second, np.zeros(outputs))]
        self._moments, self._steps = [(0, 0)] * 4, 0

    def __call__(self, images):
        first, first_bias, second, second_bias = self.parameters
        windows = sliding_window_view(images, self.window, (1, 2))[:, :: self.stride[0], :: self.stride[1]]
        self._patches = windows.reshape(-1, len(first)).astype(np.float32)
        self.hidden = np.maximum(self._patches @ first + first_bias, 0)
        return (self.hidden @ second + second_bias).reshape(len(images), -1, len(second_bias))

    def learn(self, gradient, rate):
        """One step of Adam, from the loss's gradient by the last outputs."""
        outer = gradient.reshape(len(self.hidden), -1).astype(np.float32)
        inner = outer @ self.parameters[2].T * (self.hidden > 0)
        self._steps += 1
        for index, slope in enumerate((self._patches.T @ inner, inner.sum(0), self.hidden.T @ outer, outer.sum(0))):
            mean, square = self._moments[index]
            mean, square = self._moments[index] = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
            spread = np.sqrt(square / (1 - 0.99**self._steps)) + 1e-8
            self.parameters[index] -= rate * mean / (1 - 0.9**self._steps) / spread

    def write_first(self, writer, x):
        """The last images that it saw set the range of the result."""
        weights = self.parameters[0].T.reshape(-1, *self.window, 1)
        return writer.conv(x, weights, self.parameters[1], self.hidden, self.stride, relu=True)

    def write_second(self, writer, x, typical, outputs=slice(None)):
        return writer.conv(x, self.parameters[2].T[outputs, None, None], self.parameters[3][outputs], typical)
