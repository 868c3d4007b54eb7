import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from onboard.geo.frames import Pose
from onboard.geo.vectors import distances_to_segment_m, vector
from onboard.mission.fence import Circle, Fence, Polygon

points = st.builds(vector, st.floats(-100, 100), st.floats(-100, 100), st.floats(-100, 0))


@given(points, points, points)
def test_distance_to_a_segment_is_the_least_along_it(point, start, end):
    sampled_m = np.linalg.norm(np.linspace(start, end, 3001) - point, axis=1).min()
    assert abs(distances_to_segment_m(point[None], start, end)[0] - sampled_m) < 0.1


@given(points, st.floats(-math.pi, math.pi), st.booleans())
def test_depth_in_a_turned_square_is_as_in_an_upright_one(point, angle_rad, clockwise):
    turn = Pose(0, 0, 0, 0, 0, angle_rad).body_to_ned()
    corners = [turn @ vector(*corner) for corner in ((40, 40), (40, -40), (-40, -40), (-40, 40))]
    square = Polygon(tuple(corners if clockwise else corners[::-1]), inclusion=True)
    beyond = np.abs(point[:2]) - 40
    expected_m = -max(beyond) if min(beyond) < 0 else -math.hypot(*beyond)
    assert abs(square.depth_m((turn @ point)[None])[0] - expected_m) < 1e-4


def test_an_exclusion_zone_and_the_ceiling_count_inside_an_inclusion_zone():
    fence = Fence((Circle(vector(), 100, inclusion=True), Circle(vector(50), 10, inclusion=False)), ceiling_m=40)
    points_m = np.array([vector(30), vector(50), vector(-95), vector(0, 110), vector(down=-38)])
    assert list(fence.clearances_m(points_m).min(axis=0)) == [10, -10, 5, -10, 2]
