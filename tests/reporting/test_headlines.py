"""The terminal, the page and summary.json say what the verdicts are."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from samples import TEXT, tiny

import scenesim as ss
from scenesim.measures.depth import Depth
from scenesim.reporting import wording

AT_ALPHA = "at \N{GREEK SMALL LETTER ALPHA} = 0.001."
TABLES = ["depth", "inverse_depth", "escapes"]
VERDICT = "consistent|inconsistent|untested"


def page_of(folder):
    return Path(folder, "report.html").read_text(encoding="utf-8")


def banner(page):
    (found,) = re.findall(r'class="banner (\w+)">([^<]*)<', page)
    return found


def verdicts_in_terminal(output):
    return dict(re.findall(rf"^ +(\w+) .* ({VERDICT})[ \d]*$", output, re.MULTILINE))


def chips(html):
    """The verdicts that are shown; each must have the style of its own name."""
    found = re.findall(rf'class="chip (\w+)">({VERDICT})<', html)
    assert all(style == word for style, word in found)
    return [word for _, word in found]


def chips_by_section(page):
    sections = re.findall(r'<section[^>]* id="(\w+)".*?<h3>(.*?)</h3>', page, re.DOTALL)
    return {name: chips(heading) for name, heading in sections}


def verdict_table(page):
    rows = re.findall(r'<a href="#(\w+)">.*?</td>(.*?)</tr>', page, re.DOTALL)
    return {name: re.findall(r"<td[^>]*>(.*?)</td>", cells, re.DOTALL) for name, cells in rows}


def theory_rows(folder):
    summary = json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))
    return {row["statistic"]: row for row in summary["comparisons"] if row["model"] == "theory"}


def test_a_sound_run_is_called_consistent_with_its_tables_largest_errors(cli):
    Path("s.toml").write_text(TEXT)
    status, output, _ = cli("run", "s.toml", "--out", "a", "--scenes", 100, "--workers", 1)
    sentence, page = f"All 3 comparisons are consistent with theory {AT_ALPHA}", page_of("a")
    assert status == 0 and output.startswith("Tiny: 100 scenes\n")
    assert sentence in output.splitlines() and banner(page) == ("consistent", sentence)
    assert verdicts_in_terminal(output) == dict.fromkeys(TABLES, "consistent")
    assert chips_by_section(page) == {name: ["consistent"] for name in TABLES}

    for name, row in theory_rows("a").items():
        table = pd.read_csv(f"a/tables/{name}.csv")
        error = (table["mean"] - table["theory"]).abs().max()
        assert (row["verdict"], row["max_abs_error"]) == ("consistent", pytest.approx(error))
        assert row["detectable_error"] <= 0.25 and row["scenes_needed"] is None
        shown = [f"{100 * row['detectable_error']:g}%", f"{row['p_value']:.2g}", f"{error:.2g}"]
        assert verdict_table(page)[name][1:4] == shown
        assert re.search(rf" {name} +{shown[2]} +{shown[0]} +{shown[1]} ", output)
    worst = max(row["detectable_error"] for row in theory_rows("a").values())
    strength = f"Each that is consistent would have rejected an error of {100 * worst:g}%."
    assert strength in output and strength in page
    depth = pd.read_csv("a/tables/depth.csv")
    paper_error = (depth["mean"] - depth["paper"]).abs().max()
    assert verdict_table(page)["depth"][4] == f"paper {paper_error:.2g}"
    assert f"<td>{depth['mean'][0]:.4g}</td><td>{depth['sem'][0]:.4g}</td>" in page


def test_one_rejection_among_sound_tables_makes_the_headline(cli, monkeypatch):
    """The counts of one table are reversed, which no theory would give."""
    count = Depth.count

    def reverse(measure, trial):
        counts = count(measure, trial)
        return counts | {"counts": counts["counts"][::-1]}

    monkeypatch.setattr(Depth, "count", reverse)
    Path("s.toml").write_text(TEXT)
    ss.run("s.toml", scenes=100, out="a", report=False, workers=1)

    status, output, _ = cli("report", "a")
    expected = dict.fromkeys(TABLES, "consistent") | {"depth": "inconsistent"}
    sentence, page = f"1 of 3 comparisons reject the theory {AT_ALPHA}", page_of("a")
    assert status == 0
    assert sentence in output.splitlines() and banner(page) == ("inconsistent", sentence)
    assert "consistent with" not in output
    assert verdicts_in_terminal(output) == expected
    assert chips_by_section(page) == {name: [word] for name, word in expected.items()}
    assert {name: chips(row[0])[0] for name, row in verdict_table(page).items()} == expected
    rows = theory_rows("a")
    assert {name: row["verdict"] for name, row in rows.items()} == expected
    assert rows["depth"]["p_value"] == pytest.approx(3 * rows["depth"]["p_unadjusted"])  # Holm


def test_too_few_scenes_are_called_untested_and_never_consistent(cli):
    Path("s.toml").write_text(TEXT)
    status, output, _ = cli("run", "s.toml", "--out", "a", "--scenes", 9, "--workers", 1)
    assert status == 0 and "consistent" not in output
    assert "untested: a test needs at least 10 scenes" in output
    assert "Untested: a test needs at least 10 scenes." in Path("a/report.html").read_text("utf-8")
    assert set(chips(page_of("a"))) == {"untested"}
    outcomes = {(row["verdict"], row["p_value"]) for row in theory_rows("a").values()}
    assert outcomes == {("untested", None)}


def test_a_weak_run_says_how_many_scenes_would_do_and_they_do(cli):
    Path("s.toml").write_text(TEXT)
    status, output, _ = cli("run", "s.toml", "--out", "a", "--workers", 1)
    sentence, page, rows = (
        "Too few scenes to tell whether the theory holds.",
        page_of("a"),
        theory_rows("a"),
    )
    assert status == 0 and "consistent" not in output
    assert sentence in output and banner(page) == ("untested", sentence)
    assert verdicts_in_terminal(output) == dict.fromkeys(TABLES, "untested")
    for name, row in rows.items():
        assert row["p_value"] is None and (row["detectable_error"] or 1) > 0.25
        assert re.search(rf" {name} .* untested +{row['scenes_needed']} ", output)
        assert f"about {row['scenes_needed']} would do" in verdict_table(page)[name][-1]
    needed = max(row["scenes_needed"] for row in rows.values())
    advice = f" {needed} scenes would settle the 3 that could have missed an error of 25%."
    assert advice in output and advice in page
    longer = ss.compare(ss.run("s.toml", scenes=needed, workers=1))
    assert set(longer.verdicts["verdict"]) == {"consistent"}


def test_the_headline_does_not_say_all_when_some_are_untested():
    study = tiny(sweep={"objects.clutter.equivalent_radius": [0.01, 0.1]})
    comparison = ss.compare(ss.run(study, scenes=30, workers=1))
    assert comparison.verdicts["verdict"].tolist() == 3 * ["consistent", "untested"]
    ending = f"{AT_ALPHA.removesuffix('.')}, and 3 could not be tested."
    sentence = f"3 of 6 comparisons are consistent with theory {ending}"
    assert wording.headline(comparison) == ("consistent", sentence)
