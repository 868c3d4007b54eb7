import numpy as np
import pytest

from onboard.geo.frames import Pose
from onboard.geo.vectors import length, vector
from onboard.mapping.obstacle_map import ObstacleMap
from onboard.mission.fence import Fence
from onboard.planning.leg import Leg
from onboard.planning.motion import AccelerationLimits, Motion
from onboard.planning.navigator import Hindrance, Navigator
from onboard.planning.surroundings import Surroundings
from tests.support.range_images import depth_from_ranges

WALL_M, STEP_S = 20.0, 0.1
LEG = Leg(vector(down=-10), vector(north=60, down=-10), 3.0)


def blind_after_flying_to(north_m, pause_s=0.0):
    """Towards a wall that is on the map. Returns the navigator, and each place where it then went in 15 s of fog."""
    obstacle_map, navigator = ObstacleMap(), Navigator()
    wall_m = np.array([(WALL_M, east, down) for east in np.arange(-8, 8, 0.5) for down in np.arange(-18, 0, 0.5)], "f4")

    def steer(now_s, position_m, velocity_mps, yaw_rad):
        obstacle_map.update(depth_from_ranges(Pose(*position_m, 0, 0, yaw_rad), now_s, None), (), 20)
        obstacle_map.occupied.points_m = wall_m
        motion = Motion(position_m, velocity_mps, vector(), yaw_rad)
        return navigator.steer(Surroundings(now_s, motion, obstacle_map, Fence(), AccelerationLimits(), 20), LEG)

    for step, each_m in enumerate(np.linspace(north_m - 10, north_m, 30)):
        steer(step * STEP_S, vector(north=each_m, down=-10), vector(north=3), 0.0)
    places_m, velocity_mps, yaw_rad = [vector(north=north_m, down=-10)], vector(), 0.0
    for step in range(30, 180):
        velocity_mps, yaw_rad = steer(step * STEP_S + pause_s, places_m[-1], velocity_mps, yaw_rad)
        assert length(velocity_mps) < 0.81
        places_m.append(places_m[-1] + velocity_mps * STEP_S)
    return navigator, np.array(places_m)


def test_blind_beside_a_wall_it_backs_away_along_its_own_track_and_waits_there():
    navigator, places_m = blind_after_flying_to(WALL_M - 2)
    assert 4.4 < WALL_M - places_m[-1, 0] < 6
    assert places_m[:, 1:] == pytest.approx(np.tile((0, -10), (len(places_m), 1)))
    assert places_m[-30] == pytest.approx(places_m[-1])
    assert navigator.hindrance is Hindrance.POOR_VISIBILITY


def test_blind_with_room_around_it_stays_where_it_is():
    _, places_m = blind_after_flying_to(WALL_M - 4)
    assert np.ptp(places_m, axis=0).max() == 0


def test_a_track_from_before_someone_else_flew_the_aircraft_is_not_followed():
    _, places_m = blind_after_flying_to(WALL_M - 2, pause_s=2)
    assert np.ptp(places_m, axis=0).max() == 0
