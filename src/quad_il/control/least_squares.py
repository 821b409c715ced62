"""Recursive least squares for four unknowns, as a law.

The unknowns are scaled so that, before any measurement, each is 0 ± 1. A `Fit` of zeros is that
prior.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from quad_il.compute.compiling import algebra, law
from quad_il.compute.elementwise import ONE, THREE, Scalar, clip, sqrt

_MODEL_ERROR = np.float32(0.1)  # of a measurement's expected size


@algebra
class Vec4(NamedTuple):
    a: Scalar
    b: Scalar
    c: Scalar
    d: Scalar

    def __add__(self, other: Vec4) -> Vec4:  # type: ignore[override]
        return Vec4(self.a + other.a, self.b + other.b, self.c + other.c, self.d + other.d)

    def __mul__(self, factor: Scalar) -> Vec4:
        return Vec4(self.a * factor, self.b * factor, self.c * factor, self.d * factor)


class Matrix4(NamedTuple):
    a: Vec4
    b: Vec4
    c: Vec4
    d: Vec4


class Fit(NamedTuple):
    values: Vec4
    certainty: Matrix4  # the identity minus the covariance


@law
def _dot(u: Vec4, v: Vec4) -> Scalar:
    return u.a * v.a + u.b * v.b + u.c * v.c + u.d * v.d


@law
def _times(u: Vec4, v: Vec4) -> Vec4:
    return Vec4(u.a * v.a, u.b * v.b, u.c * v.c, u.d * v.d)


@law
def refine(fit: Fit, sensitivity: Vec4, measured: Scalar, noise: Scalar) -> Fit:
    """Take in that `measured` = `sensitivity` · values ± `noise`.

    The values stay within three standard deviations of the prior, so that a drone held on the
    ground cannot wind them up.
    """
    known, s = fit.certainty, sensitivity
    spread = s + Vec4(_dot(known.a, s), _dot(known.b, s), _dot(known.c, s), _dot(known.d, s)) * -ONE
    variance = noise * noise + _MODEL_ERROR * _MODEL_ERROR * _dot(s, s)
    weight = ONE / sqrt(_dot(s, spread) + variance)
    gain = spread * weight
    a, b, c, d = fit.values + gain * ((measured - _dot(s, fit.values)) * weight)
    limit = THREE
    return Fit(
        Vec4(
            clip(a, -limit, limit),
            clip(b, -limit, limit),
            clip(c, -limit, limit),
            clip(d, -limit, limit),
        ),
        Matrix4(
            known.a + gain * gain.a,
            known.b + gain * gain.b,
            known.c + gain * gain.c,
            known.d + gain * gain.d,
        ),
    )


@law
def forget(fit: Fit, drift: Vec4, dt: Scalar) -> Fit:
    """Lose certainty, at `drift` 1/s for each unknown, so that the fit follows a change."""
    known, keep = fit.certainty, Vec4(ONE, ONE, ONE, ONE) + drift * -dt
    return Fit(
        fit.values,
        Matrix4(
            _times(known.a, keep * keep.a),
            _times(known.b, keep * keep.b),
            _times(known.c, keep * keep.c),
            _times(known.d, keep * keep.d),
        ),
    )
