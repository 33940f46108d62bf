"""The functions that count in images, make them, and read and write them."""

from functools import partial

import cv2
import numpy as np
import skimage

import scenesim as ss
from scenesim.formats import flow as flows
from scenesim.formats import images, maps

EDGES, DEPTHS, RADII = np.linspace(1, 4, 21), (1.5, 2, 2.5, 3, 3.5, 4), (0.005, 0.01, 0.02)
WRITING = "writing its output once"


def example(resolution):
    return ss.load_study("moving-viewer", set={"viewer.resolution": resolution}).trial(0)


def written(result):
    """Return a call that fills as many bytes as a result has."""
    return partial(np.asarray(result).copy().view(np.uint8).fill, 1)


def beside_writing(calls):
    for name, call in calls.items():
        yield name, WRITING, call, written(call())


def counts(resolution, _):
    trial, measures = example(resolution), ss.measures
    depth, hidden, camera, other = trial.depth, trial.hidden, trial.camera, trial.other
    masks = [(depth > z).view(np.uint8) for z in DEPTHS]
    pairs = depth[:, :-1].ravel(), depth[:, 1:].ravel()
    yield (
        "`depth_histogram`, `binned`",
        "NumPy's `histogram`",
        partial(measures.depth_histogram, depth, EDGES),
        partial(np.histogram, depth, 20, (1, 4)),
    )
    yield (
        "`binocular_counts`",
        "two of those",
        partial(measures.binocular_counts, depth, hidden, EDGES),
        lambda: [np.histogram(each, 20, (1, 4)) for each in (depth, depth[~hidden])],
    )
    yield (
        "`neighbor_histogram`",
        "NumPy's `histogram2d`",
        partial(measures.neighbor_histogram, depth, EDGES),
        partial(np.histogram2d, *pairs, EDGES),
    )

    def distances():
        return [cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for mask in masks]

    for name in "gap_counts", "true_gap_counts", "gap_fraction":
        count = partial(getattr(measures, name), depth, camera, DEPTHS, RADII)
        yield f"`{name}`", "OpenCV's distance transforms", count, distances
    yield (
        "`gap_morphology`",
        "OpenCV's components and distances",
        partial(measures.gap_morphology, depth, camera, DEPTHS),
        lambda: (distances(), list(map(cv2.connectedComponentsWithStats, masks))),
    )
    yield (
        "`object_table`",
        "scikit-image's `regionprops_table`",
        partial(ss.object_table, trial.scene, trial.view),
        lambda: skimage.measure.regionprops_table(
            trial.ids + 1, np.minimum(depth, 9), ("area", "centroid", "intensity_mean")
        ),
    )
    places = np.argwhere(np.isfinite(trial.flow[..., 0]))
    x, y = (places[:, ::-1] / camera.fx).T
    design = np.column_stack([x**0, x, y, x * x, x * y, y * y])
    yield (
        "`fit_planar_flow`, `fit_flow`",
        "NumPy's `lstsq`",
        partial(ss.sfm.fit_planar_flow, trial.flow, camera),
        partial(np.linalg.lstsq, design, trial.flow[tuple(places.T)]),
    )
    poses, helmholtz = (other.world_from_camera, camera.world_from_camera), (True, False)
    yield from beside_writing(
        {
            "`disparity_images`": partial(
                measures.disparity_images, trial.disparity, camera, other, is_left=False
            ),
            "`retinal_disparity_images`": partial(
                measures.retinal_disparity_images, depth, camera, poses, False, helmholtz
            ),
            "`speed_images`": partial(measures.speed_images, trial.flow, camera),
        }
    )


def pictures(resolution, _):
    trial = example(resolution)
    scene, view, camera, other = trial.scene, trial.view, trial.camera, trial.other
    samples = partial(ss.render, scene, camera.resized(np.multiply(resolution, 2)))
    for shading in "light", "depth", "object", "noise", "dots":
        picture = partial(ss.image, scene, camera, shading=shading)
        yield f"`image`, {shading}", "rendering its samples", picture, samples
    left, right = (eye.image() for eye in trial.eyes())
    rng = np.random.default_rng(0)
    yield (
        "`image`, with blur and sensor noise",
        "a clean one, OpenCV's blur and NumPy's noise",
        partial(ss.image, scene, camera, blur=1, sensor_noise=0.02),
        lambda: (
            cv2.GaussianBlur(ss.image(scene, camera).astype("f4"), (0, 0), 1)
            + rng.standard_normal(left.shape, np.float32)
        ),
    )
    yield (
        "`occluded_at`",
        "a view",
        partial(ss.occluded_at, scene, camera, 3, other),
        partial(ss.render, scene, camera),
    )
    yield (
        "`anaglyph`",
        "OpenCV",
        partial(ss.anaglyph, left, right),
        lambda: cv2.merge([cv2.cvtColor(eye, cv2.COLOR_RGB2GRAY) for eye in (left, right, right)]),
    )
    flow = np.nan_to_num(trial.flow)

    def hues():
        speed, angle = cv2.cartToPolar(flow[..., 0], flow[..., 1], angleInDegrees=True)
        wheel = cv2.merge([angle, speed / speed.max(), np.ones_like(speed)])
        return cv2.convertScaleAbs(cv2.cvtColor(wheel, cv2.COLOR_HSV2RGB), alpha=255)

    yield "`flow_colors`", "OpenCV's hues", partial(ss.flow_colors, trial.flow), hues
    yield from beside_writing(
        {
            "`side_by_side`": partial(ss.side_by_side, left, right),
            "`optic_flow`": partial(ss.optic_flow, scene, view, ss.Motion((0.1, 0, 0.2))),
            "`disparity`, `displacement`": partial(ss.disparity, scene, view, other),
            "`View.points`": view.points,
            "`View.distance`": view.distance,
            "`Camera.rays`": camera.rays,
            "`Camera.solid_angles`": camera.solid_angles,
            "`Camera.project`": partial(other.project, view.points()),
        }
    )
    yield (
        "`out_of_view`",
        "`disparity`",
        partial(ss.out_of_view, scene, view, other),
        partial(ss.disparity, scene, view, other),
    )


def files(resolution, folder):
    """OpenCV writes the files that are read, and is given its arrays as they are stored."""
    trial = example(resolution)
    disparity, flow = np.nan_to_num(trial.disparity), np.nan_to_num(trial.flow) / 60
    kitti_flow = np.dstack([flow[..., 0] ** 0, 64 * flow[..., ::-1] + 2**15]).astype(np.uint16)
    kinds = {
        "a picture.png": (images.write_image, images.read_image, *[trial.image()] * 2),
        "a map.pfm": (maps.write_pfm, maps.read_map, disparity, disparity),
        "KITTI's disparity.png": (
            *(maps.write_kitti_disparity, maps.read_kitti_disparity),
            *(disparity / 4, (64 * disparity).astype(np.uint16)),
        ),
        "KITTI's flow.png": (flows.write_kitti_flow, flows.read_flow, flow, kitti_flow),
        "flow.flo": (flows.write_flo, flows.read_flow, flow, flow),
    }
    for name, (write, read, values, stored) in kinds.items():
        what, suffix = name.split(".")
        ours, theirs = (str(folder / f"{who}.{suffix}") for who in ("ours", "theirs"))
        save, load = cv2.imwrite, partial(cv2.imread, flags=cv2.IMREAD_UNCHANGED)
        if suffix == "flo":
            save, load = cv2.writeOpticalFlow, cv2.readOpticalFlow
        what += f" as {suffix.upper()}"
        yield (
            f"writing {what}",
            "OpenCV",
            partial(write, ours, values),
            partial(save, theirs, stored),
        )
        yield f"reading {what}", "OpenCV", partial(read, theirs), partial(load, theirs)
