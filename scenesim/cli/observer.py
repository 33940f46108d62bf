"""The commands that show the observer a flow file, and fit it to people's responses."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import scenesim as ss
from scenesim.cli.options import Figures, parse_changes, parse_keys
from scenesim.errors import InputError

Triple = tuple[float, float, float]


def observe(
    flow: Annotated[Path, Argument(metavar="FLOW", help="A .flo, PNG, PFM, npy or npz file.")],
    fov_deg: Annotated[float, Option(metavar="F", help="The image's full horizontal angle.")],
    interval: Annotated[
        float | None, Option(metavar="SECONDS", help="The time between the flow's two frames.")
    ] = None,
    per_second: Annotated[
        bool, Option("--per-second", help="The flow is a velocity, in pixels per second.")
    ] = False,
    velocity: Annotated[
        Triple, Option(metavar="X Y Z", help="The camera's, in m/s: right, down and forward.")
    ] = (0, 0, 0),
    angular_velocity: Annotated[
        Triple, Option(metavar="X Y Z", help="The camera's, in rad/s about those axes.")
    ] = (0, 0, 0),
    distance: Annotated[
        float | None, Option(metavar="METRES", help="The plane's depth ahead, for --velocity.")
    ] = None,
    aperture_deg: Annotated[
        float | None, Option(metavar="A", help="Use only a circle of this full angle.")
    ] = None,
    principal_point: Annotated[
        tuple[float, float] | None, Option(metavar="COLUMN ROW", help="By default, the centre.")
    ] = None,
    array: Annotated[str | None, Option(metavar="NAME", help="Which array of an npz.")] = None,
    divisor: Annotated[
        float | None,
        Option(
            metavar="N", help="The stored number for one pixel. By default, KITTI's 64 for a PNG."
        ),
    ] = None,
    invalid: Annotated[
        float | None, Option(metavar="V", help="A stored number that stands for unknown flow.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change the observer, as in sd_w=0.4."),
    ] = None,
    figures: Figures = "png",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="By default, observations/NAME.")
    ] = None,
) -> None:
    """Give the observer's posterior over slant and tilt for a flow file.

    The flow is in pixels, and one of --interval and --per-second is required. A displacement gives
    the plane halfway between its two frames. This writes posterior.csv, posterior.png and
    summary.json.

    The observer takes any flow for a plane's. So the summary gives the share of the flow's variance
    that a plane leaves unexplained, and the picture shows where. Above 10%, the command says so.
    """
    seen = ss.observe(
        flow,
        fov_deg=fov_deg,
        interval=interval,
        per_second=per_second,
        motion=ss.Motion(velocity, angular_velocity),
        distance=distance,
        aperture_deg=aperture_deg,
        principal_point=principal_point,
        observer=_observer(changes),
        array=array,
        divisor=divisor,
        invalid=invalid,
    )
    written = seen.save(out or Path("observations", flow.stem), figures)
    print(seen, *written, sep="\n")


def fit_observer(
    trials: Annotated[
        list[Path], Argument(metavar="TRIALS.csv...", help="Tables with one row a trial.")
    ],
    ask: Annotated[
        str | None,
        Option(
            metavar="WHAT",
            help="The question: orientation, tilt, top-far, bottom-far, left-far or right-far. "
            "It is required, unless the reported columns tell.",
        ),
    ] = None,
    response: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The answers' column. Twice: the slant's, then the tilt's."),
    ] = None,
    key: Annotated[
        list[str] | None,
        Option(metavar="RESPONSE=ANSWER", help="What a response means, as in up=yes."),
    ] = None,
    subject: Annotated[
        str | None, Option(metavar="COLUMN", help="By default, subject, participant or the file.")
    ] = None,
    pool: Annotated[bool, Option("--pool", help="Fit one observer to all subjects.")] = False,
    fix: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE,...", help="Hold parameters, as in sd0=1.")
    ] = None,
    against: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE,...", help="Test a simpler model, as in sd_t=0. Repeatable."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A starting value, or the observer's prior."),
    ] = None,
    confidence: Annotated[float, Option(metavar="P", help="Of the intervals.")] = 0.95,
    figures: Figures = "png",
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, fits/NAME.")] = None,
) -> None:
    """Fit the observer to each subject's responses.

    Add the responses to an export's trials.csv, or use the files that PsychoPy saves from it. They
    are in reported_slant_deg and reported_tilt_deg, or in the latter alone. For a question such as
    --ask top-far, they are 1 or 0, or yes or no, in a column named response. Tilt is the direction
    in which the surface recedes: a floor has 90. This writes parameters.csv, summary.json and
    fit.png, and with --against, models.csv.

    A table of your own needs slant_deg, tilt_deg, aperture_deg (the field's full angle) and
    distance (metres along the line of sight). A column of motion that is absent is 0.

    The velocity of the plane's point on the line of sight is in plane_vx, plane_vy and plane_vz, in
    m/s: right, down and away. Its rotation about that point is in plane_wx to plane_wz, in rad/s.
    Positive values take the bottom away, bring the right side nearer, and turn it clockwise.

    The eye has eye_vx to eye_wz likewise. Positive rotations turn the gaze up, turn it right, and
    roll it clockwise. An eye that moves sideways needs its rotation, or a column fixating, which is
    1 where it stays on its point of the plane. A replay on a screen adds drift_x, drift_y and
    drift_zoom to the flow, per second.

    The parameters are sd_t, sd_w, sd0, sd1, sd2 and lapse, and for a yes or no the bias towards
    yes. With several apertures, sd2_small and sd2_large are the values of sd2 at 8 and 60 degrees.

    Rows of instructions and unanswered trials are left out, and counted. The limit is 100,000
    trials.
    """
    from scenesim.fits.responses.fit import FitOptions, ResponseFit, fit_pooled
    from scenesim.fits.responses.subjects import fit_each
    from scenesim.fits.responses.table import read_responses

    folder = out or Path("fits", trials[0].stem)
    ResponseFit.check_output(folder, figures)
    options = FitOptions(
        fixed=_held(fix or [], "--fix"),
        against=[_held([model], "--against") for model in against or ()],
        start=_observer(changes),
        confidence=confidence,
    )
    responses = read_responses(trials, ask, response or (), parse_keys(key), subject)
    is_one = pool or responses.table["subject"].nunique() == 1
    fit = fit_pooled(responses, options) if is_one else fit_each(responses, options)
    print(fit, *fit.save(folder, figures), sep="\n")


def _observer(changes: list[str] | None) -> "ss.sfm.Observer":
    from scenesim.studies.keys import nest

    return ss.sfm.Observer(**nest(parse_changes(changes)))


def _held(lists: list[str], option: str) -> dict[str, float]:
    held = {}
    for item in (item for items in lists for item in items.split(",")):
        name, _, value = item.partition("=")
        try:
            held[name.strip()] = float(value)
        except ValueError:
            raise InputError(f"{option} takes NAME=NUMBER, as in sd0=1, got {item!r}") from None
    return held
