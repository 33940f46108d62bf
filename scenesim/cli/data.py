"""The commands that take users' own maps, and fit models."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option

import scenesim as ss
from scenesim.cli import options

Quantity = Annotated[
    Literal["depth", "distance", "disparity"] | None,
    Option(help="What the maps hold: z, distance along the ray, or pixels of disparity."),
]
Units = Annotated[Literal["m", "cm", "mm"] | None, Option(help="The unit of depth or distance.")]
Divisor = Annotated[
    float | None,
    Option(metavar="N", help="The stored number for one unit or pixel: KITTI's is 256."),
]
Sign = Annotated[
    Literal["positive", "negative", "left-negative", "right-negative"] | None,
    Option(metavar="SIGN", help="As stored: positive, negative, left-negative or right-negative."),
]
Array = Annotated[str | None, Option(metavar="NAME", help="An npz's array, or an EXR's channel.")]
Invalid = Annotated[
    list[float] | None, Option(metavar="V", help="A stored number for no value. May be repeated.")
]
Sky = Annotated[
    list[float] | None, Option(metavar="V", help="A stored number for a ray that hit nothing.")
]
AsIs = Annotated[
    bool | None, Option("--as-is", help="Accept odd values, lenses and files that were questioned.")
]
Missing = Annotated[
    Literal["unknown", "sky"] | None,
    Option(help="What pixels without a valid value are. By default, unknown."),
]
Fov = Annotated[float | None, Option(metavar="DEGREES", help="The full horizontal field of view.")]
Focal = Annotated[
    list[float] | None,
    Option(metavar="PIXELS", help="The focal length, instead. Give it twice for fx and fy."),
]
Centre = Annotated[
    tuple[float, float] | None,
    Option(
        metavar="COLUMN ROW", help="Where the optical axis meets the image. By default, its centre."
    ),
]
Baseline = Annotated[
    float | None, Option(metavar="METRES", help="The distance between the cameras.")
]
Doffs = Annotated[
    float | None, Option(metavar="PIXELS", help="z = baseline focal / (disparity + doffs).")
]
Eye = Annotated[
    Literal["left", "right"] | None,
    Option(help="Which eye of a pair to measure, or whose maps these are."),
]
Calib = Annotated[
    Path | None, Option(metavar="FILE", help="A Middlebury, KITTI, OpenCV or ROS calibration.")
]
Pair = Annotated[Literal["gray", "color"] | None, Option(help="Which of KITTI's pairs of cameras.")]
Mask = Annotated[Path | None, Option(metavar="FILE", help="The occlusion mask of a single map.")]
White = Annotated[
    Literal["occluded", "visible"] | None, Option(help="What white means in a mask of two levels.")
]
Other = Annotated[
    Path | None, Option(metavar="FILE", help="The other eye's map, for a single scene.")
]
Range = Annotated[
    tuple[float, float] | None,
    Option(metavar="NEAR FAR", help="The ends of the bins, in metres. By default, the maps'."),
]
BootstrapSeed = Annotated[int, Option(metavar="S", help="The seed of the bootstrap.")]


def analyze(
    context: Context,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Maps, or folders of them.")],
    out: options.Out = None,
    quantity: Quantity = None,
    units: Units = None,
    divisor: Divisor = None,
    sign: Sign = None,
    array: Array = None,
    invalid: Invalid = None,
    sky: Sky = None,
    missing: Missing = None,
    as_is: AsIs = None,
    fov_deg: Fov = None,
    focal: Focal = None,
    principal_point: Centre = None,
    baseline: Baseline = None,
    doffs: Doffs = None,
    eye: Eye = None,
    calib_file: Calib = None,
    calib_pair: Pair = None,
    mask_file: Mask = None,
    mask_white: White = None,
    other_file: Other = None,
    range: Range = None,
    changes: options.Changes = None,
    workers: options.Cores = None,
    figures: options.Figures = "png",
) -> None:
    """Measure your own depth or disparity maps, and write a report."""
    ss.analyze(
        files,
        set=options.parse_changes(changes),
        out=out,
        parent=options.RUNS,
        workers=workers,
        progress=True,
        figure_format=figures,
        **_map_settings(context),
    )


def fit(
    context: Context,
    sources: Annotated[
        list[Path], Argument(metavar="SOURCE...", help="A run's folder; or maps, as for analyze.")
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to write. By default, fits/NAME.")
    ] = None,
    shape: Annotated[
        Literal["disk", "square"] | None,
        Option(help="The objects' shape. By default, whichever fits better."),
    ] = None,
    beyond: Annotated[
        float | None, Option(metavar="METRES", help="All that is deeper is backdrop.")
    ] = None,
    scenes: Annotated[
        int | None,
        Option(metavar="N", help="Fit the first N maps. By default all, or 200 simulated."),
    ] = None,
    condition: Annotated[
        str | None, Option(metavar="NAME", help="Which of a run's conditions to fit.")
    ] = None,
    seed: BootstrapSeed = 0,
    quantity: Quantity = None,
    units: Units = None,
    divisor: Divisor = None,
    sign: Sign = None,
    array: Array = None,
    invalid: Invalid = None,
    sky: Sky = None,
    missing: Missing = None,
    as_is: AsIs = None,
    fov_deg: Fov = None,
    focal: Focal = None,
    principal_point: Centre = None,
    baseline: Baseline = None,
    doffs: Doffs = None,
    eye: Eye = None,
    calib_file: Calib = None,
    calib_pair: Pair = None,
    figures: options.Figures = "png",
) -> None:
    """Fit the clutter model to maps or to a run, and write it as a study."""
    from scenesim.studies.of_maps import name_of

    folder = out or Path("fits", name_of(sources[0].absolute()))
    choices = {"shape": shape, "beyond": beyond, "scenes": scenes, "condition": condition}
    settings: dict[str, Any] = choices | _map_settings(context)
    fitted = ss.fit_clutter(sources, seed=seed, out=folder, figure_format=figures, **settings)
    print(f"{fitted}\nFigure: {folder / 'fit.png'}")
    purpose = "For scenes like these" if fitted.consistent else "To see how that slab differs"
    print(f"{purpose}: scenesim run {folder / 'fitted.toml'}")


def priors(
    folder: options.RunFolder,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where to write. By default, priors/ in the run's folder."),
    ] = None,
    seed: BootstrapSeed = 0,
    figures: options.Figures = "png",
) -> None:
    """Fit a stereo matcher's smoothness penalty to a run, and give its half-occlusions."""
    from scenesim.runs.folder import run_folder

    target = out or run_folder(folder) / "priors"
    result = ss.fit_smoothness(folder, seed=seed, out=target, figure_format=figures)
    print(result)
    if result.half_occlusion is None:
        print("No half-occlusion rates: this run does not tell what a second eye sees.")
    print(f"Tables and figure: {target}")


def _map_settings(context: Context) -> dict[str, Any]:
    """The options that are keys of a study's [maps] table."""
    from scenesim.maps.settings import Maps

    keys = Maps.model_fields.keys() - {"files"}
    # An option that may be repeated is () when it is left out.
    return {key: value for key, value in context.params.items() if key in keys and value != ()}
