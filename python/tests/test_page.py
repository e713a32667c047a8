"""The server's front page, in a real browser."""

import re
import shutil
import subprocess

import pandas as pd
import recgraph
from conftest import EXAMPLE, PROGRAM
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=document.title=1>"


def test_a_person_picks_a_user_or_items_and_sees_reasons(purchases, tmp_path):
    books = pd.read_csv(EXAMPLE / "books.csv")
    books["title"] += MARKUP
    run = recgraph.train(purchases, items=books, model="paths", no_title_words=True, out=tmp_path, progress=False)
    command = [PROGRAM, "serve", tmp_path, "--port=0", "--token=s3cret"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            address = re.findall(r"http://\S+", server.stderr.readline())[0]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            asked, errors = [], []
            page.on("request", lambda request: asked.append(request.url))
            page.on("pageerror", lambda error: errors.append(error))
            expect.set_options(timeout=30_000)
            page.goto(address)
            page.get_by_label("Token").fill("s3cret")
            page.get_by_role("button", name="Recommend").click()
            expect(page.locator("#heading")).to_contain_text("Popular")

            page.locator("#search").fill("B001")
            page.locator("#found button", has_text=run.titles["B001"]).click()
            expect(page.locator("li b").first).to_have_text(run.titles[run.recommend(history=["B001"])[0][0]])
            expect(page.locator("li").first).to_contain_text(f"Because of {run.titles['B001']}")

            page.locator("#picked button").click()
            page.locator("#user").fill("ada")
            page.locator("#user").press("Enter")
            expect(page.locator("li b")).to_have_text([run.titles[item] for item, _ in run.recommend("ada")])
            expect(page.locator("li").first).to_contain_text("Shares")
            assert (page.title(), page.locator("img").count(), errors) == ("recgraph", 0, [])
            assert all(url.startswith(address) for url in asked)
        finally:
            server.terminate()
