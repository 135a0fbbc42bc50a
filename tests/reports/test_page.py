"""The HTML page, in a real browser. All runs here are synthetic."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import cilbench
from support.synthetic_runs import save_methods

AWKWARD = '"></script><img src=x onerror="document.title=1">'
NAME = "made-up-synthetic"
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
    "--window-size=1200,900",
)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    out, families = tmp_path_factory.mktemp("results"), ("a", "b", AWKWARD)
    for method, accuracy, seconds in [("m9", 0.9, 4.5), ("m10", 0.6, 600), ("m2", 0.7, 40)]:
        save_methods(out, {method: accuracy}, families, seconds=seconds)
    save_methods(out, {"theirs": 0.8}, families, role="outside", title=AWKWARD)
    cilbench.report(out, "html")
    # Away from its folder, as when it is sent to someone.
    alone = tmp_path_factory.mktemp("alone") / "report.html"
    return (out / "report" / "report.html").rename(alone).as_uri()


@pytest.fixture
def page(browser, address):
    browser.get(address)
    yield browser
    # A request that the page's policy refuses would be logged, as would an error in its script.
    assert browser.get_log("browser") == []


def shown(page, column, table=f"{NAME}-ranking"):
    cells = page.find_elements(By.CSS_SELECTOR, f"#{table} tbody td:nth-child({column})")
    return [cell.text for cell in cells if cell.is_displayed()]


def heading(page, name):
    return page.find_element(By.XPATH, f"(//table)[1]//button[.='{name}']")


def test_it_opens_with_the_ranking_and_names_stay_text(page):
    assert page.find_element(By.TAG_NAME, "table").get_attribute("id") == f"{NAME}-ranking"
    assert shown(page, 2) == ["m9", f"{AWKWARD} (outside)", "m2", "m10"]
    assert AWKWARD in shown(page, 2, f"{NAME}-confused")
    assert page.title == "cilbench report"
    assert page.find_elements(By.TAG_NAME, "img") == []
    assert page.execute_script("return performance.getEntriesByType('resource')") == []


def test_numbers_sort_as_numbers_and_missing_ones_come_last(page):
    orders = []
    for _ in range(3):
        heading(page, "Seconds").click()
        orders.append(shown(page, 6))
    assert orders == [
        ["1,200.0", "80.0", "9.0", "-"],
        ["9.0", "80.0", "1,200.0", "-"],
        ["9.0", "-", "80.0", "1,200.0"],
    ]


def test_names_sort_from_the_keyboard(page):
    heading(page, "Method").send_keys(Keys.ENTER)
    assert shown(page, 2)[1:] == ["m2", "m9", "m10"]


def test_a_hidden_method_leaves_the_tables_and_the_curves(page):
    def texts_and_lines():
        figure = page.find_element(By.ID, f"figure-{NAME}-accuracy")
        drawn = page.execute_script(
            "return [...arguments[0].querySelectorAll('text, path')]"
            ".filter((each) => each.getClientRects().length).map((each) => each.textContent)",
            figure,
        )
        return set(filter(None, drawn)), drawn.count("")

    texts, lines = texts_and_lines()
    page.find_element(By.XPATH, "//label[normalize-space()='m9']").click()
    rows = page.execute_script(
        "return [...document.querySelectorAll('tbody tr')]"
        ".filter((row) => row.offsetHeight).map((row) => row.innerText)"
    )
    assert [row for row in rows if "m9" in row] == []
    assert shown(page, 1) == ["2", "3", "4"]
    fewer_texts, fewer_lines = texts_and_lines()
    assert texts - fewer_texts == {"m9"}
    assert fewer_lines <= lines - 2
    page.find_element(By.XPATH, "//button[.='None']").click()
    assert shown(page, 1) == []
    page.find_element(By.XPATH, "//button[.='All']").click()
    assert (shown(page, 1), texts_and_lines()) == (["1", "2", "3", "4"], (texts, lines))
