"""Trains the example models and converts them, with int8 inside and float32 edges.

digits.tflite classifies an image, and digits_float.tflite is the same network before quantization.
redraw.tflite is an autoencoder: it draws a digit again well, and other things badly.

    pip install tensorflow scikit-learn
    python train.py

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, UCI
Machine Learning Repository): 1,797 images of 8x8 pixels, each from 0 to 16.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

FOLDER = Path(__file__).parent
SAMPLES = 20


def train_classifier(images, labels):
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1), batch_size=1, name="image"),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
            keras.layers.DepthwiseConv2D(3, padding="same", activation="relu"),
            keras.layers.Conv2D(24, 1, activation="relu"),
            keras.layers.MaxPooling2D(2),
            keras.layers.Flatten(),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(images, labels, batch_size=32, epochs=40, verbose=0)
    return model


def train_autoencoder(images):
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1), batch_size=1, name="image"),
            keras.layers.Flatten(),
            keras.layers.Dense(20, activation="relu"),
            keras.layers.Dense(64, activation="sigmoid"),
        ]
    )
    model.compile("adam", "mean_squared_error")
    model.fit(images, images.reshape(-1, 64), batch_size=32, epochs=80, verbose=0)
    return model


def convert(model, images):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None]] for image in images[:300])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    return converter.convert()


def accuracy(content, images, labels):
    classify = tf.lite.Interpreter(model_content=content).get_signature_runner()
    guesses = [np.argmax(*classify(image=image[None]).values()) for image in images]
    return np.mean(np.equal(guesses, labels))


def main():
    keras.utils.set_random_seed(0)
    digits = load_digits()
    images = (digits.images[..., None] / 16).astype(np.float32)
    seen, unseen, seen_labels, unseen_labels = train_test_split(images, digits.target, test_size=0.2, random_state=0)
    classifier = train_classifier(seen, seen_labels)
    content = convert(classifier, seen)
    (FOLDER / "digits_float.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(classifier).convert())
    (FOLDER / "digits.tflite").write_bytes(content)
    (FOLDER / "redraw.tflite").write_bytes(convert(train_autoencoder(seen), seen))
    np.save(FOLDER / "images.npy", unseen[:SAMPLES, None])
    np.save(FOLDER / "labels.npy", unseen_labels[:SAMPLES])
    print(f"accuracy on {len(unseen)} unseen images: {accuracy(content, unseen, unseen_labels):.1%}")


if __name__ == "__main__":
    main()
