"""Trains a small convolutional network to tell four shapes apart, on noisy pictures that it draws on the device.

python examples/training/classifier.py --steps 300
"""

import argparse
import math

import treadle as td

SIDE, BATCH = 16, 64
SHAPES = ["disc", "ring", "square", "cross"]
Weights = dict[str, td.Array]


def pictures(random: td.random.Generator, count: int) -> tuple[td.Array, td.Array]:
    """Shapes of random sizes at random places, and the number of each in SHAPES."""
    labels = random.integers(len(SHAPES), size=count, dtype=td.int32)
    size = random.uniform(3.5, 5.5, (count, 1, 1, 1), td.float32)
    centre = random.uniform(5.5, SIDE - 6.5, (2, count, 1, 1, 1), td.float32)
    places = td.arange(SIDE, dtype=td.float32)
    x, y = abs(places - centre[0]) / size, abs(places[:, None] - centre[1]) / size
    disc, square = td.hypot(x, y) < 1, td.maximum(x, y) < 1
    kind = labels[:, None, None, None]
    round_ones = td.where(kind == 0, disc, disc & (td.hypot(x, y) > 0.6))
    straight_ones = td.where(kind == 2, square, square & (td.minimum(x, y) < 0.3))
    noise = random.normal(0, 0.2, (count, 1, SIDE, SIDE), td.float32)
    return td.where(kind < 2, round_ones, straight_ones) + noise, labels


def initial_weights(random: td.random.Generator) -> Weights:
    shapes = {"first": (8, 1, 3, 3), "second": (16, 8, 3, 3), "head": (len(SHAPES), 16 * (SIDE // 4) ** 2)}
    return {
        name: td.variable(random.normal(0, math.prod(shape[1:]) ** -0.5, shape, td.float32))
        for name, shape in shapes.items()
    }


def logits(weights: Weights, x: td.Array, training: bool) -> td.Array:
    for name in ("first", "second"):
        x = td.nn.max_pool2d(td.nn.relu(td.nn.group_norm(td.nn.conv2d(x, weights[name], padding=1), 2)), 2)
    return td.nn.linear(td.nn.dropout(x.reshape(x.shape[0], -1), 0.1, training), weights["head"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a classifier of shapes.")
    parser.add_argument("--steps", type=int, default=300)
    steps = parser.parse_args().steps
    td.random.seed(0)
    random = td.random.default_rng(0)
    weights = initial_weights(random)
    optimizer = td.optim.AdamW(weights, lr=td.optim.schedule(0.01, steps, warmup_steps=steps // 10))

    def loss(weights: Weights, x: td.Array, labels: td.Array) -> td.Array:
        return td.nn.cross_entropy(logits(weights, x, training=True), labels)

    def step() -> td.Array:
        value, gradients = td.value_and_grad(loss)(weights, *pictures(random, BATCH))
        optimizer.step(gradients)
        return td.asarray(value)

    compiled = td.jit(step)
    for number in range(steps):
        value = compiled()
        if number % 50 == 0:
            print(f"step {number}: loss {float(value):.3f}")
    x, labels = pictures(random, 1000)
    guesses = td.argmax(logits(weights, x, training=False), axis=1)
    print(f"accuracy on new pictures: {float(td.mean(guesses == labels)):.3f}")


if __name__ == "__main__":
    main()
