"""Search quality on five constrained engineering designs.

Each ``*_limits`` function returns values that must not exceed zero.
"""

from collections.abc import Callable
from math import pi, sqrt
from typing import NamedTuple

import numpy as np

from skde.optimize import Box

PLATE = 0.0625


class Design(NamedTuple):
    cost: Callable
    limits: Callable
    box: Box
    optimum: float


def vessel_cost(x):
    shell, head, radius, length = PLATE * x[0], PLATE * x[1], x[2], x[3]
    return (
        0.6224 * shell * radius * length
        + 1.7781 * head * radius**2
        + 3.1661 * shell**2 * length
        + 19.84 * shell**2 * radius
    )


def vessel_limits(x):
    shell, head, radius, length = PLATE * x[0], PLATE * x[1], x[2], x[3]
    volume = pi * radius**2 * length + 4 / 3 * pi * radius**3
    return [0.0193 * radius - shell, 0.00954 * radius - head, 1_296_000 - volume]


def spring_cost(x):
    wire, coil, turns = x
    return (turns + 2) * coil * wire**2


def spring_limits(x):
    wire, coil, turns = x
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4))
    return [
        1 - coil**3 * turns / (71785 * wire**4),
        shear + 1 / (5108 * wire**2) - 1,
        1 - 140.45 * wire / (coil**2 * turns),
        (wire + coil) / 1.5 - 1,
    ]


def beam_cost(x):
    weld, length, height, width = x
    return 1.10471 * weld**2 * length + 0.04811 * height * width * (14 + length)


def beam_limits(x):
    weld, length, height, width = x
    load, span, young, rigidity = 6000, 14, 30e6, 12e6
    arm = sqrt(length**2 / 4 + (weld + height) ** 2 / 4)
    inertia = 2 * sqrt(2) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    direct = load / (sqrt(2) * weld * length)
    torsion = load * (span + length / 2) * arm / inertia
    shear = sqrt(direct**2 + direct * torsion * length / arm + torsion**2)
    buckling = 4.013 * young * height * width**3 / (6 * span**2)
    buckling *= 1 - height / (2 * span) * sqrt(young / (4 * rigidity))
    return [
        shear - 13600,
        6 * load * span / (width * height**2) - 30000,
        weld - width,
        0.10471 * weld**2 + 0.04811 * height * width * (14 + length) - 5,
        0.125 - weld,
        4 * load * span**3 / (young * height**3 * width) - 0.25,
        load - buckling,
    ]


def reducer_cost(x):
    face, module, teeth, length_1, length_2, shaft_1, shaft_2 = x
    return (
        0.7854 * face * module**2 * (3.3333 * teeth**2 + 14.9334 * teeth - 43.0934)
        - 1.508 * face * (shaft_1**2 + shaft_2**2)
        + 7.4777 * (shaft_1**3 + shaft_2**3)
        + 0.7854 * (length_1 * shaft_1**2 + length_2 * shaft_2**2)
    )


def reducer_limits(x):
    face, module, teeth, length_1, length_2, shaft_1, shaft_2 = x
    pitch = module * teeth
    ratios = [
        27 / (face * module * pitch),
        397.5 / (face * pitch**2),
        1.93 * length_1**3 / (pitch * shaft_1**4),
        1.93 * length_2**3 / (pitch * shaft_2**4),
        sqrt((745 * length_1 / pitch) ** 2 + 16.9e6) / (110 * shaft_1**3),
        sqrt((745 * length_2 / pitch) ** 2 + 157.5e6) / (85 * shaft_2**3),
        pitch / 40,
        5 * module / face,
        face / (12 * module),
        (1.5 * shaft_1 + 1.9) / length_1,
        (1.1 * shaft_2 + 1.9) / length_2,
    ]
    return np.array(ratios) - 1


def truss_cost(x):
    return 100 * (2 * sqrt(2) * x[0] + x[1])


def truss_limits(x):
    outer, middle = x
    stiffness = sqrt(2) * outer**2 + 2 * outer * middle
    return [
        2 * (sqrt(2) * outer + middle) / stiffness - 2,
        2 * middle / stiffness - 2,
        2 / (sqrt(2) * middle + outer) - 2,
    ]


DESIGNS = {
    "pressure vessel": Design(
        vessel_cost,
        vessel_limits,
        Box([1, 1, 10, 10], [99, 99, 200, 200], integer=[True, True, False, False]),
        6059.714335,
    ),
    "spring": Design(
        spring_cost, spring_limits, Box([0.05, 0.25, 2], [2, 1.3, 15]), 0.01266523279
    ),
    "welded beam": Design(
        beam_cost, beam_limits, Box(0.1, [2, 10, 10, 2]), 1.724852309
    ),
    "speed reducer": Design(
        reducer_cost,
        reducer_limits,
        Box(
            [2.6, 0.7, 17, 7.3, 7.3, 2.9, 5],
            [3.6, 0.8, 28, 8.3, 8.3, 3.9, 5.5],
            integer=np.arange(7) == 2,
        ),
        2994.471066,
    ),
    "three-bar truss": Design(truss_cost, truss_limits, Box([0, 0], 1), 263.8958434),
}
