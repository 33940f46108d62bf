import csv
import errno
import html
import json
from pathlib import Path

import pytest
import trimesh
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image
from samples import TEXT, tiny

import scenesim as ss


def test_a_run_writes_the_whole_folder_and_its_study_repeats_it(cli):
    status, output, _ = cli(
        "run",
        "large-squares",
        "--scenes",
        12,
        "--set",
        "viewer.resolution=[64,64]",
        "--figures",
        "pdf",
    )
    (folder,) = Path("runs").iterdir()
    assert status == 0 and str(folder / "report.html") in output
    assert "Too few scenes to tell" in output and "consistent" not in output
    assert folder.name.startswith("large-squares-")

    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["scenes"], summary["alpha"]) == (12, 0.001)
    assert {row["model"] for row in summary["comparisons"]} == {
        "theory",
        "paper",
        "large_leaf",
        "small_leaf",
    }
    assert all(
        row.keys() >= {"statistic", "p_value", "max_abs_error", "detectable_error", "verdict"}
        for row in summary["comparisons"]
    )
    for name, start in {
        "depth": "z_lo,z_hi,mean,sem,theory",
        "gaps": "z,ratio,",
        "binocular": "z_lo,z_hi,mean,sem,theory,large_leaf",
    }.items():
        assert (folder / "tables" / f"{name}.csv").read_text(encoding="utf-8-sig").startswith(start)
        assert (folder / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    tree = xr.open_datatree(folder / "results.zarr", engine="zarr", consolidated=False)
    assert tree["depth"]["counts"].attrs["units"] == "pixels" and "numpy" in tree.attrs["versions"]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == page.count('src="data:image/png') > 8

    again = ss.run(folder / "study.toml", out=folder, report=False)  # accepted as the same study
    assert ss.compare(again).summary == summary


def test_users_text_stays_text(cli):
    title, condition = '<script>alert("$x^$ [red]")</script> é', "=1+$\\frac$ <b>[/b]"
    Path("s.toml").write_text(
        TEXT.replace('"Tiny"', json.dumps(title))
        + f"[conditions.{json.dumps(condition)}]\n[conditions._b]",
        encoding="utf-8",
    )
    status, output, _ = cli("run", "s.toml", "--out", "a [b]")
    assert status == 0 and title in output
    page = Path("a [b]/report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "<b>" not in page and title in html.unescape(page)
    with Path("a [b]/tables/depth.csv").open(encoding="utf-8-sig") as file:
        cell = next(csv.DictReader(file))["condition"]
    assert cell.endswith(condition) and not cell.startswith("=")
    legend = ss.plot(ss.compare("a [b]"), "depth").legends[0]
    assert [text.get_text() for text in legend.get_texts()][:2] == [condition, "_b"]


def test_list_and_show_give_studies_to_copy(cli):
    names = [line.split()[0] for line in cli("list")[1].splitlines()]
    assert {"small-disks", "large-squares", "bare-tree", "moving-viewer", "two-targets"} <= set(
        names
    )
    Path("copy.toml").write_text(cli("show", "small-disks")[1])
    assert ss.load_study("copy.toml").data == ss.load_study("small-disks").data


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["run", "small-square"], "'small-squares'?"),
        (["run", "small-squares", "--set", "viewer.iod"], "KEY=VALUE"),
        (["run", "small-squares", "--workers", 0], "workers"),
        (["report", "nowhere"], "not the folder of a scenesim run"),
        (["preview", "two-targets", "--condition", "swai"], "'sway'?"),
    ],
)
def test_bad_arguments_exit_with_two_and_write_nothing(cli, arguments, phrase):
    status, _, errors = cli(*arguments)
    assert status == 2 and phrase in errors and not any(Path().iterdir())


def test_preview_animates_a_moving_viewer_and_saves_the_geometry(cli):
    status, _, _ = cli(
        "preview",
        "moving-viewer",
        "--out",
        "p",
        "--set",
        "viewer.resolution=[40,30]",
        "--mesh",
        "ply",
    )
    assert status == 0
    with Image.open("p/animation.gif") as animation, Image.open("p/stereo.png") as pair:
        assert animation.n_frames == 13 and pair.height == 30
    scene = ss.load_study("moving-viewer", set={"viewer.resolution": [40, 30]}).scene(0)
    assert len(trimesh.load_mesh("p/scene.ply").faces) == 2 * scene.object_count


def test_measure_takes_new_measures_from_a_run(cli):
    ss.run(tiny(), out="first", report=False)
    assert cli("measure", "first", "gaps.bins=2", "gaps.ratios=[1]", "--out", "second")[0] == 0
    assert len(Path("second/tables/gaps.csv").read_text().splitlines()) == 3


def test_a_figure_goes_on_ones_own_axes_along_a_sweep():
    study = tiny(
        {"binocular": {"depths": [3]}},
        sweep={"viewer.iod": [0.02, 0.04, 0.06], "objects.clutter.attenuation": [0.3, 0.6]},
    )
    comparison, ax = ss.compare(ss.run(study)), Figure().subplots()
    ss.plot(comparison, "binocular_at", ax=ax)
    assert ax.get_xlabel() == "eye separation (m)"
    drawn = [line.get_ydata().tolist() for line in ax.lines if line.get_marker() == "o"]
    assert drawn == comparison["binocular_at"]["mean"].to_numpy().reshape(3, 2).T.tolist()
    with pytest.raises(ss.InputError, match="where="):
        ss.plot(comparison, "binocular", ax=ax)


def test_extending_a_run_redraws_every_format_and_keeps_an_edited_study(cli):
    Path("s.toml").write_text(TEXT)
    cli("run", "s.toml", "--out", "a", "--figures", "svg")
    before, study = Path("a/figures/depth.svg").read_text(), Path("a/study.toml")
    study.write_text(edited := study.read_text() + "# my note\n")
    cli("run", "s.toml", "--out", "a", "--scenes", 14)
    assert (
        Path("a/figures/depth.svg").read_text().partition("</metadata>")[2]
        != before.partition("</metadata>")[2]
    )
    assert [path.read_text() for path in Path("a").glob("study-*")] == [edited]
    assert ss.load_study("a").scenes == 14
    assert ss.plot(ss.open_results("a"), "depth")._repr_png_().startswith(b"\x89PNG")


def test_a_figure_chooses_a_bin_by_its_edge():
    comparison = ss.compare(ss.run(tiny(), scenes=2))
    with pytest.raises(ss.InputError, match="z_lo or z_hi"):
        ss.plot(comparison, "depth", where={"z": 2})


def test_an_unknown_figure_format_is_refused_before_anything_is_written(tmp_path):
    ss.run(tiny(), scenes=2, out=tmp_path / "run", report=False)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(ss.InputError, match="png, pdf, svg, got 'eps'"):
        ss.report(tmp_path / "run", "eps")
    for fit in ss.fit_clutter, ss.fit_smoothness:
        with pytest.raises(ss.InputError, match="png, pdf, svg, got 'eps'"):
            fit(tmp_path / "run", out=tmp_path / "fit", figure_format="eps")
    assert sorted(tmp_path.rglob("*")) == before


def test_a_run_may_be_named_from_home_or_by_its_store(cli, monkeypatch, tmp_path):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    ss.run(tiny(["neighbors"]), scenes=2, out="~/run", report=False)
    assert ss.report("~/run").scenes == 2
    assert ss.remeasure("~/run", {"depth": {}}).attrs["scenes_done"] == 2
    ss.fit_smoothness("~/run", out="~/fit")
    assert Path("fit/smoothness.csv").exists() and not Path("~").exists()

    assert str(Path("run/report.html")) in cli("report", "run/results.zarr")[1]
    assert cli("priors", "run/results.zarr")[0] == 0
    assert Path("run/priors").exists() and not Path("run/results.zarr/priors").exists()


def test_only_commands_that_store_scenes_say_that_they_are_kept(cli, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Figure, "savefig", full_disk)
    study = "large-squares", "--set", "viewer.resolution=[32,32]"
    for command in (
        ("run", *study, "--scenes", 2, "--out", "run", "--workers", 1),
        ("report", "run", "--workers", 1),
        ("preview", *study),
    ):
        status, _, errors = cli(*command)
        assert status == 1 and "No space left" in errors
        assert ("Finished scenes are kept" in errors) == (command[0] == "run")
