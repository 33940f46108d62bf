"""The keys at the top of a study file. `Variant` checks the tables that can vary."""

from typing import Annotated, Any, Literal

from pydantic import Field

from scenesim.maps.settings import Maps
from scenesim.settings import Count, Number, Settings, Whole

MAX_SCENES = 100_000_000


class Reference(Settings):
    """A published number, to show beside your own in a table and its figure."""

    name: str
    """The name of its column."""
    table: str
    """The table that it belongs to."""
    value: Number
    """The number."""
    where: dict[str, Any] = {}
    """The values of some columns, which pick the rows that it stands in."""


class Turntable(Settings):
    """Every scene shows the same object, turned a step further about the vertical.

    Such views are not independent, so they get no error bars and no verdicts.
    """

    object: str
    """The object's name."""
    step_deg: Number
    """The turn from one scene to the next."""


class StudySettings(Settings):
    """A study is a TOML file, saved as UTF-8. Paths in it are relative to the file.

    `scenesim show small-squares > mine.toml` gives one to edit. Units and axes are in
    docs/conventions.md. In Python, `ss.Study` takes the same keys as arguments.

    `--set KEY=VALUE` changes any setting by its dotted key, as in
    `--set objects.clutter.depth=[1,6]`. A number picks an item of a list, as in
    `objects.clutter.depth.1=6`. The value `none` removes a setting, so
    `--set objects.clutter.attenuation=none --set objects.clutter.density=500` swaps one for the
    other.

    A setting that looks as if it were in millimetres, or in the wrong unit of angle, is questioned
    in a warning. It is refused if it leaves next to nothing to see, as `iod = 64` does before a
    scene 4 m deep.

    A study past one of these limits is refused before anything is drawn, with its size.

    | | Limit |
    |---|---|
    | objects or faces in a scene | 50 million |
    | pixels in a view | 8192², and 16,384 on a side |
    | frames | 10,000, and 50,000 over all conditions |
    | rows of all tables | 2 million, or one for each pixel measured, up to 10 million |
    | conditions times sweep points | 2,000 |
    | results of one scene | 4 GB |
    """

    title: str = ""
    """The report's title. Without one, the file's name serves."""
    description: str = ""
    """Text for the top of the report."""
    scenes: Annotated[Count, Field(le=MAX_SCENES)] = 100
    """How many independent scenes to draw."""
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 0
    """The seed of all random draws."""
    alpha: Annotated[Number, Field(gt=0, lt=1)] = 0.001
    """The chance that a correct run gets any verdict `inconsistent`."""
    backend: Literal["native", "pyrender"] = "native"
    """What draws the views: see docs/images.md."""
    objects: Any = {}
    """Each object starts with `[[objects]]`, and has one of the kinds below."""
    viewer: Any = {}
    """The table `[viewer]`: the eyes, their pose and their path."""
    maps: Maps | None = None
    """Your own depth maps, in place of objects and viewer."""
    task: Any = None
    """The table `[task]`: a forced choice, with model observers."""
    measures: Any = {}
    """Each measure starts with `[measures.NAME]`, and is of one of the kinds below."""
    conditions: Any = {}
    """Named variations, whose settings merge into the study.

    `[conditions.two-eyes]` with `viewer.iod = 0.064` is one, and an empty table leaves the study as
    it is. A condition can add an object, or drop one with `objects.plane = "none"`. All conditions
    share their scenes. So each table gets a twin, `NAME_paired`: each condition minus the first,
    with the standard error of the scenes' differences.

    Conditions and sweeps may change objects, the viewer and the measures' options, as long as each
    measure keeps its number of bins, which the defaults see to. They become dimensions of the
    results and columns of the tables, named `condition` and by the full dotted key. A setting may
    vary under only one of `conditions`, `sweep` and `random`.
    """
    sweep: Any = {}
    """Lists of values, as in `objects.clutter.attenuation = [0.3, 0.7, 1.5]`.

    They are crossed with each other and with the conditions.
    """
    random: Any = {}
    """Settings drawn for each scene, as in `objects.target.distance = { uniform = [2, 3] }`.

    The laws are `uniform` and `log_uniform`, each as `[low, high]`, `normal = [mean, SD]` and
    `choice = [...]`. The whole range must be allowed, to 5 SD for a normal. Conditions share the
    draws, and the run stores them. There is no theory for an object or a viewer that is random.
    """
    turntable: Turntable | None = None
    """Turns one object from scene to scene."""
    references: tuple[Reference, ...] = ()
    """Each starts with `[[references]]`."""
