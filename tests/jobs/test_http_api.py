from support.console import Console
from support.user import subtask


def test_the_printed_link_signs_a_browser_in(user):
    job = user("run", "--plan", user.plan(subtask("A"))).id
    console = Console(user, token=None)
    browser = console.client()
    assert browser.get(f"/api/jobs/{job}").status_code == 401

    assert browser.get(console.link).headers["location"] == "/"

    assert browser.get(f"/api/jobs/{job}").json() == console.http.get(f"/api/jobs/{job}").json() == user("status", job)
