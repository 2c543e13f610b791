"""`budgetstore console` lets in one browser, by one name."""

import os
import socket

import httpx
import pytest
from click.testing import CliRunner

from budgetstore.cli import main
from tests.console.command import console_link
from tests.console.visiting import SAME_ORIGIN, Page


def browser():
    return httpx.Client(follow_redirects=True, trust_env=False, timeout=60)


def test_the_link_works_once_and_only_by_a_loopback_name(store, budget_url):
    with console_link("--url", budget_url) as link, browser() as owner, browser() as stranger:
        front = link.partition("?")[0]
        assert front.startswith("http://127.0.0.1:")
        for address in (front, f"{front}?secret=wrong", httpx.URL(front).join("/")):
            assert stranger.get(address).status_code == 403
        assert stranger.get(link, headers={"Host": "rebound.example"}).status_code == 403

        assert "Spent $34.50" in Page(owner.get(link)).text
        assert stranger.get(link).status_code == 403
        cookie = {"Cookie": "=".join(*owner.cookies.items())}
        assert stranger.get(front, headers=cookie).status_code == 200
        assert stranger.get(front, headers=cookie | {"Host": "rebound.example"}).status_code == 403
        assert owner.get(f"{front}suspend?path=acme").status_code == 403


def test_the_demo_needs_no_database_takes_changes_and_leaves_no_file(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    arguments = "--demo", "--write", "--actor=ann"
    with console_link(*arguments, env=environment) as link, browser() as owner:
        assert "Moon Cheese Mining" in owner.get(link).text
        address = f"{link.partition('?')[0]}suspend?path=Acme Anvils"
        form = Page(owner.get(address)).fields | {"reason": "a trial"}
        assert "By anna trial" in Page(owner.post(address, data=form, headers=SAME_ORIGIN)).text
        assert [*tmp_path.iterdir()]
    assert not [*tmp_path.iterdir()]


@pytest.mark.budgetstore_db("sqlite")
def test_a_port_in_use_or_an_unknown_budget_is_one_line(budget_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = ["console", "--url", budget_url, f"--port={taken.getsockname()[1]}"]
        assert "choose another --port" in CliRunner().invoke(main, command).stderr
        assert "no budget 'saas'" in CliRunner().invoke(main, [*command, "--under=saas"]).stderr
