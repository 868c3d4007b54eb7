import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onboard.geo.frames import GeoPoint, LocalFrame, Pose
from onboard.geo.vectors import vector
from onboard.runtime.overlays import viewpoint_of
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.calibration import Odometry
from onboard.vision.fire.detections import Bias, Shot

leans, errors = st.floats(-0.8, 0.8), st.floats(-0.06, 0.06)


@given(leans, leans, st.floats(-3, 3), errors, errors)
def test_a_click_looks_where_the_camera_really_pointed(roll_rad, pitch_rad, yaw_rad, heading_rad, tilt_rad):
    declared, reported = Lens.ideal(64, 48, 90, up_tilt_deg=20), Pose(0, 0, -30, roll_rad, pitch_rad, yaw_rad)
    odometry, frame = Odometry(reported, vector(), vector()), LocalFrame(GeoPoint(-35, 149))
    viewpoint = viewpoint_of(Shot(np.zeros((48, 64, 3)), 0, declared, odometry, frame, Bias(heading_rad, tilt_rad)))
    true_lens = declared.with_up_tilt(20 + np.degrees(tilt_rad))
    true_ray = true_lens.ray((10, 40), reported._replace(yaw_rad=yaw_rad + heading_rad), 0)
    assert declared.ray((10, 40), viewpoint.pose, 0).direction == pytest.approx(true_ray.direction, abs=1e-6)
    assert viewpoint.height_m == 30
