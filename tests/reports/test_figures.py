from dataclasses import replace
from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text

from cilbench import Report, registry
from cilbench.reports.figures import family_plots, plots
from cilbench.reports.figures.figure import STYLE, method_id
from cilbench.reports.figures.looks import looks_of
from cilbench.reports.figures.scales import Scale
from support.crowded import TITLES, save_crowd
from support.synthetic_runs import save_methods


def drawn(figure):
    canvases = []

    def draw(canvas):
        figure.draw(canvas)
        canvases.append(canvas)

    replace(figure, draw=draw).render("png")
    return canvases[0]


def figures_of(folder, **choices):
    report = Report.of([folder], **choices)
    [comparison] = report.comparisons
    found = plots.figures(comparison, report)
    return {figure.name.removeprefix(f"{comparison.name}-"): figure for figure in found}


def looks_in(figure):
    lines = (line for axes in drawn(figure).axes for line in axes.lines)
    return {
        line.get_gid(): (line.get_color(), line.get_marker())
        for line in lines
        if line.get_marker() != "None"
    }


def shown_texts(canvas):
    """What the last drawing set, without the ticks that lie outside their axes."""
    found = []
    for text in canvas.findobj(Text):
        text.draw = lambda renderer, text=text: found.append(text)
    canvas.draw_without_rendering()
    return [text for text in dict.fromkeys(found) if text.get_visible() and text.get_text()]


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(("families", "sessions"), [(50, 11), (120, 50)])
@matplotlib.rc_context(STYLE)
def test_no_text_is_cut_off_or_lies_on_other_text(families, sessions, columns):
    save_crowd("out", families, sessions, seeds=1)
    figures = figures_of("out", columns=columns)
    for name in ("accuracy", "time", "base-added", "families", "confusion", "confusion-overview"):
        canvas = drawn(figures[name])
        canvas.set_dpi(288)
        texts = shown_texts(canvas)
        assert len(texts) > 20
        assert min(text.get_fontsize() for text in texts) >= 7
        # A box is higher than its letters, so it may give up half a point all round.
        boxes = [(text.get_text(), text.get_window_extent().padded(-2)) for text in texts]
        page = canvas.bbox
        outside = [t for t, box in boxes if not (page.contains(*box.p0) and page.contains(*box.p1))]
        assert outside == [], name
        overlaps = [(a, b) for (a, one), (b, two) in combinations(boxes, 2) if one.overlaps(two)]
        assert overlaps == [], name


def test_a_method_looks_the_same_everywhere_and_unlike_any_other():
    save_crowd("out", 6, 3, seeds=1)
    figures = figures_of("out")
    everyone = looks_in(figures["accuracy"])
    assert len(set(everyone.values())) == len(everyone) == 20
    assert looks_in(figures["time"]) == everyone
    save_methods("other", {"wa": 0.7, "mine": 0.8}, title=TITLES["mine"])
    few = looks_in(figures_of("out", methods=["rival", "wa", "bic"])["pd"])
    elsewhere = looks_in(figures_of("other", methods=["mine"])["accuracy"])
    assert (len(few), len(elsewhere)) == (3, 1)
    assert (few | elsewhere).items() <= everyone.items()


def test_no_two_of_many_methods_and_their_variants_share_a_look():
    strangers = [f"mine{number}" for number in range(60)]
    for methods in (registry.names("method") + strangers, registry.names("detector")):
        report = Report(unselected=frozenset(methods))
        looks = looks_of([*methods, *methods[:5] * 6], report)
        assert len({(look.colour, look.marker) for look in looks}) == len(methods) + 30
        assert [looks_of([method], report)[0] for method in methods] == looks[: len(methods)]


@pytest.mark.parametrize("name", ["accuracy", "time"])
def test_a_collapsed_bound_is_shown_but_leaves_the_others_most_of_the_axis(name):
    save_methods("out", {"replay": 0.8, "icarl": 0.9})
    save_methods("out", {"finetune": 0.05}, role="bound")
    figure = figures_of("out")[name]
    [axes] = drawn(figure).axes
    to_axes = axes.transData + axes.transAxes.inverted()
    heights = {
        line.get_gid(): to_axes.transform(line.get_xydata())[-1, 1]
        for line in axes.lines
        if line.get_marker() != "None"
    }
    finetune, replay, icarl = (heights[method_id(m)] for m in ("finetune", "replay", "icarl"))
    assert 0 < finetune < replay < icarl < 1
    assert icarl - replay > 0.6
    assert "compressed" in figure.caption
    assert "compressed" not in figures_of("out", methods=["replay", "icarl"])[name].caption


def test_the_wide_intervals_of_two_seeds_do_not_flatten_the_lines():
    save_methods("out", {"replay": 0.7, "icarl": 0.9})
    save_methods("out", {"replay": 0.8, "icarl": 0.9}, seed=1)
    bottom, top = drawn(figures_of("out")["accuracy"]).axes[0].get_ylim()
    assert 60 < bottom < 74 < 91 < top


@pytest.mark.parametrize(
    ("methods", "bounds"), [([], []), ([], [3, 90]), ([100, 100], [0]), ([0, 0], [95]), ([5], [5])]
)
def test_an_axis_holds_all_its_values(methods, bounds):
    scale = Scale.of([*methods, np.nan], bounds)
    assert scale.bottom <= scale.low <= scale.high <= scale.top
    assert all(scale.bottom <= value <= scale.top for value in methods + bounds)


@pytest.mark.parametrize("columns", [1, 2])
def test_a_confusion_matrix_names_fifty_families_on_both_axes(columns):
    save_crowd("out", 50, 2, seeds=1)
    axes = drawn(figures_of("out", columns=columns)["confusion"]).axes[0]
    rows = [label.get_text() for label in axes.get_yticklabels()]
    across = {
        label.get_position()[0]: label.get_text()
        for each in (axes, *axes.child_axes)
        for label in each.get_xticklabels()
    }
    assert [across[place] for place in range(50)] == rows
    assert (len(set(rows)), rows[3]) == (50, "Family3")


def test_of_too_many_families_the_most_confused_are_kept_and_the_rest_pooled():
    counts = np.diag([9, 9, 9, 9])
    counts[3, 1], counts[0, 2], counts[1, 0] = 5, 1, 1
    kept = family_plots._most_confused(counts, 2)
    assert kept.tolist() == [1, 3]
    assert family_plots._pooled(counts, kept).tolist() == [[9, 0, 1], [5, 9, 0], [0, 0, 19]]


def test_each_named_method_gets_a_matrix_and_an_outside_one_no_cost():
    save_methods("out", {"replay": 0.8, "icarl": 0.7, "mine": 0.9})
    save_methods("out", {"theirs": 0.6}, role="outside", device="")
    figures = figures_of("out", methods=["replay", "all"])
    matrices = {name for name in figures if name.startswith("confusion")}
    assert matrices == {"confusion", "confusion-of-replay", "confusion-overview"}
    assert (len(looks_in(figures["accuracy"])), len(looks_in(figures["bytes"]))) == (4, 3)
    assert "time" not in figures_of("out", methods="theirs")


def test_a_figure_does_not_depend_on_the_users_matplotlibrc_or_the_date():
    save_methods(Path("out"), {"replay": 0.8}, title="_家 $x$")
    figure = figures_of("out")["accuracy"]
    plain = figure.render("pdf")
    with matplotlib.rc_context({"xtick.labelsize": 3, "savefig.bbox": "tight"}):
        assert figure.render("pdf") == plain
    assert b"CreationDate" not in plain[0]
    assert "_[U+5BB6] $x$" in [text.get_text() for text in shown_texts(drawn(figure))]
