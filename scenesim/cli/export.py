"""The commands that write data sets and stimuli, and score the answers to them."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import scenesim as ss
from scenesim.cli import options
from scenesim.cli.options import RUNS, parse_changes
from scenesim.rendering.pictures import LIGHT


def export(
    study: options.StudyName,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or an export to go on with.")],
    layout: Annotated[
        Literal["middlebury", "kitti", "npz", "mp4"],
        Option("--format", help="The layout of the files."),
    ] = "middlebury",
    scenes: options.Scenes = None,
    seed: options.Seed = None,
    changes: options.Changes = None,
    shading: Annotated[
        Literal["noise", "dots", "natural", "light", "flat", "object", "depth"] | None,
        Option(
            help="How surfaces look. By default noise; light for a task; flat for clutter with a "
            "luminance; or sfm's dots."
        ),
    ] = None,
    texture_size: Annotated[
        float | None,
        Option(metavar="METRES", help="The texture's grain. By default, about 4 pixels."),
    ] = None,
    supersample: Annotated[int, Option(metavar="N", help="N x N samples a pixel.")] = 2,
    background: Annotated[
        str | None,
        Option(
            metavar="COLOUR", help="A name, a grey from 0 to 1, or R,G,B. By default, black or sky."
        ),
    ] = None,
    gamma: Annotated[
        float, Option(metavar="G", help="The display's gamma, unless your software corrects it.")
    ] = 1,
    light: Annotated[
        str | None,
        Option(metavar="X,Y,Z", help="Towards the sun, in the world, whose y points down."),
    ] = None,
    blur: Annotated[float, Option(metavar="PIXELS", help="The SD of a Gaussian blur.")] = 0,
    sensor_noise: Annotated[
        float, Option(metavar="SD", help="Gaussian noise, as a share of full light.")
    ] = 0,
    images_only: Annotated[
        bool, Option("--images-only", help="Leave out the ground truth.")
    ] = False,
    sky_flow: Annotated[
        bool, Option("--sky-flow", help="In npz, give the sky the flow of a point at infinity.")
    ] = False,
    workers: options.Cores = None,
    backend: options.Backend = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write pictures with ground truth, and a table of trials.

    The same command goes on with an export that was stopped, and mends a damaged one.
    """
    exported = ss.export(
        study,
        out,
        format=layout,
        scenes=scenes,
        seed=seed,
        set=parse_changes(changes),
        shading=shading,
        texture_size=texture_size,
        supersample=supersample,
        background=None if background is None else _parse_numbers(background),
        gamma=gamma,
        light=LIGHT if light is None else _parse_numbers(light),
        blur=blur,
        sensor_noise=sensor_noise,
        images_only=images_only,
        sky_flow=sky_flow,
        backend=backend,
        workers=workers,
        client=scheduler,
        progress=True,
    )
    print(f"{exported.scenes:,} scene(s) in {out}, listed in {out / 'trials.csv'}")


def _parse_numbers(text: str) -> str | float | list[float]:
    try:
        numbers = [float(part) for part in text.strip("[]() ").split(",")]
    except ValueError:
        return text
    return numbers if len(numbers) > 1 else numbers[0]


def score(
    export: Annotated[Path, Argument(metavar="EXPORT", help="The folder of an export.")],
    predictions: Annotated[
        list[Path],
        Argument(metavar="PREDICTIONS...", help="A folder for each algorithm, a file a scene."),
    ],
    kind: Annotated[
        Literal["stereo", "flow"] | None,
        Option(help="What to score. By default, what the files hold."),
    ] = None,
    divisor: Annotated[
        float | None, Option(metavar="N", help="The stored number for one pixel.")
    ] = None,
    out: options.Out = None,
    workers: options.Cores = None,
    figures: options.Figures = "png",
) -> None:
    """Score a stereo or flow algorithm's files against an export's ground truth.

    Name each file after its scene, as in scene_000007.pfm, scene_000007/disp0.pfm or
    000007_10.png. If the export has a folder for each condition, so must the predictions.
    """
    ss.score(
        export,
        predictions,
        kind=kind,
        divisor=divisor,
        out=out,
        parent=RUNS,
        workers=workers,
        progress=True,
        figure_format=figures,
    )
