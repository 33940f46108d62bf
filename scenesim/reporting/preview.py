"""A folder of pictures of one scene."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from scenesim import rendering
from scenesim.formats.files import PathLike
from scenesim.geometry.arrays import Bytes
from scenesim.output.folder import Kind, OutputFolder
from scenesim.reporting.scenes import inverse_extent, needs_light, plot_scene, top_speed
from scenesim.reporting.style import save_figure
from scenesim.trials.setup import Data
from scenesim.trials.trial import Trial

PREVIEW = Kind("a preview")
ANIMATION_SIDE, ANIMATION_FRAMES = 400, 240


def write_preview(
    trial: Trial, folder: PathLike, mesh: str | None, figure_format: str
) -> list[Path]:
    """Write the figure of a scene, full-size pictures, and an animation if there are frames."""
    output, figure = OutputFolder(folder, PREVIEW), plot_scene(trial)
    pictures = _pictures(trial) if Data.GEOMETRY in trial.setup.provides else {}
    with output:
        save_figure(figure, output, "preview", figure_format)
        for name, stills in pictures.items():
            first, *rest = map(Image.fromarray, stills)
            with output.draft(name) as draft:
                if rest:
                    # Browsers slow down any frame shorter than 20 ms to 100 ms.
                    duration = max(20, 1000 * trial.setup.frames[1].time)
                    first.save(draft, save_all=True, append_images=rest, duration=duration, loop=0)
                else:
                    first.save(draft)
        if mesh:
            from scenesim.formats.scenes import save_scene

            with TemporaryDirectory(prefix="scenesim-") as scratch:
                save_scene(trial.scene, Path(scratch, f"scene.{mesh}"))
                for file in sorted(Path(scratch).iterdir()):  # an OBJ comes with other files
                    output.write(file.name, file.read_bytes())
        output.remove_earlier()
    return output.written


def _pictures(trial: Trial) -> dict[str, list[Bytes]]:
    look = _look(trial)
    images = [eye.image(**look) for eye in trial.eyes()]
    if trial.setup.other:
        pictures = {
            "stereo.png": [rendering.side_by_side(*images)],
            "anaglyph.png": [rendering.anaglyph(*images)],
        }
    else:
        pictures = {"view.png": images}
    if len(trial.setup.frames) > 1:
        pictures["animation.gif"] = _animate(trial.shrink(ANIMATION_SIDE, ANIMATION_FRAMES), look)
    return pictures


def _look(trial: Trial) -> dict[str, Any]:
    """Bare planes need a texture to show anything, and facing disks need shading by depth."""
    if trial.stage.dots:
        return {"shading": "dots"}
    if needs_light(trial):
        return {"shading": "light"}
    if trial.scene.object_count < 3:
        return {"shading": "noise"}
    far, near = inverse_extent([trial.depth])
    return {"shading": "depth", "depth_range": (1 / near, 1 / max(far, 1e-12))}


def _animate(trial: Trial, look: dict[str, Any]) -> list[Bytes]:
    """Each frame beside its flow, all on one scale of speed."""
    eyes = (trial.eye(frame=frame) for frame in range(len(trial.setup.frames)))
    frames = [(eye.image(**look), eye.flow, top_speed(eye)) for eye in eyes]
    fastest = max(speed for *_, speed in frames) or 1.0
    return [
        rendering.side_by_side(image, rendering.flow_colors(flow, fastest))
        for image, flow, _ in frames
    ]
