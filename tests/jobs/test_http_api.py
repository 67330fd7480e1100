"""`tierwork serve`: the JSON API, and who may use it."""

import signal
import socket

import pytest
from openapi_schema_validator import validate
from support.console import TOKEN, Console
from support.model import bash, tool, write
from support.user import subtask

from tierwork.config.loading import load_settings

pytestmark = pytest.mark.slow

JSON = {"Content-Type": "application/json"}


def awaiting_approval(user):
    return user("run", "--plan", user.plan(subtask("A"))).id


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def test_the_routes_give_what_the_commands_print_and_what_their_description_says(user, model):
    model.script("A", write("a.txt"))
    job, http = user.run(subtask("A")).id, Console(user).http
    description = http.get("/api/openapi.json").json()

    for path, query, command in [
        ("/api/jobs", {}, ["status"]),
        ("/api/jobs", {"waiting": True}, ["status", "--waiting"]),
        ("/api/jobs/{job}", {}, ["status", job]),
        ("/api/jobs/{job}/events", {}, ["log", job]),
        ("/api/jobs/{job}/events", {"subtask": "A"}, ["log", job, "A"]),
        ("/api/jobs/{job}/diff", {}, ["diff", job]),
        ("/api/jobs/{job}/diff", {"subtask": "A"}, ["diff", job, "A"]),
    ]:
        document, route = http.get(path.format(job=job[:5]), params=query).json(), description["paths"][path]["get"]
        assert document == user(*command)
        validate(document, description | route["responses"]["200"]["content"]["application/json"]["schema"])
        assert route["security"] == [{"HTTPBearer": []}]
    assert http.get("/api/jobs/none").json()["error"]["code"] == user("status", "none")["error"]["code"]


def test_pages_add_up_to_the_whole(user, model):
    model.script("A", write("a.txt"))
    older, job, http = awaiting_approval(user), user.run(subtask("A")).id, Console(user).http

    def joined(path, key):
        page = http.get(path).json()
        assert len(page[key]) <= 1
        return page[key] + (joined(page["next"], key) if "next" in page else [])

    assert [row["job"] for row in joined("/api/jobs?limit=1", "jobs")] == [job, older]
    for key, whole in user("log", job, "A").items():
        assert joined(f"/api/jobs/{job}/events?subtask=A&limit=1", key) == whole


def test_decisions_bear_the_name_of_their_token_and_say_what_to_type_if_nothing_runs_the_job(user, model):
    user.config.write_text(user.config.read_text() + f'[serve.tokens]\n"Night-Shift" = "{TOKEN.upper()}"\n')
    model.plan(subtask("A"))
    model.script("A", tool("ask", question="Which currency?"))
    job, console = user("run", "Add prices").id, Console(user)

    def decide(action, http=console.http, **body):
        response = http.post(f"/api/jobs/{job}/{action}", json=body or None)
        assert response.status_code == 200, response.text
        return response.json()

    assert f"tierwork resume {job}" in decide("reject", comment="Smaller, please")["reason"]
    user("resume", job)
    assert f"tierwork resume {job}" in decide("approve")["reason"]
    user("resume", job)
    assert decide("answer", answers={"Q-001": "Kroner"}) == user("status", job) | {"relied": []}
    decide("tell", text="With tax", subtask="A")
    assert f"tierwork resume {job}" in decide("resume", budget=7, set="batch_size=2")["reason"]
    assert decide("cancel", console.client(Authorization=f"bearer {TOKEN.upper()}"))["state"] == "cancelled"

    events = [event for event in user("log", job)["events"] if event.get("by") in ("support", "Night-Shift")]
    kinds = [event["event"] for event in events]
    assert kinds == [
        "plan_rejected",
        "approved",
        "answer",
        "told",
        "resumed",
        "job_done",
    ]
    assert (events[-2]["text"], events[-1]["by"]) == ("batch_size = 2, budget_usd = 7.0", "Night-Shift")
    assert refusal(console.http.post(f"/api/jobs/{job}/approve")) == (409, "wrong-state")


def test_the_server_opens_nothing_that_a_request_names(user):
    job, unread = awaiting_approval(user), user("run", "Tidy up", "--requirements", "spec.md").id
    user.write({"spec.md": "The secret plan.", "Notes": "The secret notes."})
    console = Console(user)
    http, before = console.http, [user("log", id) for id in (job, unread)]

    edited = http.post(f"/api/jobs/{job}/approve", json={"plan": str(user.plan(subtask("B")))})
    assert f"tierwork approve {job} --plan" in edited.json()["error"]["message"]
    assert http.get("/api/jobs", params={"workspace": str(user.workspace)}).status_code == 400
    for setting in ("setup=make", "job.Checks=make", "network=true", "web=true", "auto-execute=true", "notify.x=y"):
        assert refusal(http.post(f"/api/jobs/{job}/resume", json={"set": [setting]})) == (400, "invalid-settings")
    for place in ("spec.md", str(user.workspace / "Notes"), f"{console.url}/spec"):
        answer = http.post(f"/api/jobs/{unread}/answer", json={"answers": {"Q-001": place}})
        assert "opens no file or URL" in answer.json()["error"]["message"]
    assert [user("log", id) for id in (job, unread)] == before

    assert http.post(f"/api/jobs/{unread}/resume").json()["waiting_for"] == "answer"
    assert http.post(f"/api/jobs/{unread}/answer", json={"answers": {"Q-001": "Notes"}}).status_code == 200
    assert not [file for file in user.home.glob("tierwork.db*") if b"The secret" in file.read_bytes()]


def test_bad_input_is_the_requests_fault_and_changes_nothing(user, database_url):
    user.env["TIERWORK_DATABASE_URL"] = database_url
    job, console = awaiting_approval(user), Console(user)
    http, before, huge = console.http, user("log", job), "9" * 400
    bodies = {
        "tell": ['{"text": "a\\u0000"}', '{"text": "\\ud800"}', '{"text": " "}', '{"text": "a", "subtask": "../A"}'],
        "answer": ['{"answers": {"\\ud800": "a"}}', f'{{"answers": {{"Q-{huge}": "a"}}}}', '{"answers": []}', "{}"],
        "reject": ["", "{", "[]", "null", "[" * 100_000, b"\xff", '{"\\ud800": 1}', '{"comment": "Yours"}'],
        "approve": ['{"category": "none"}', '{"category": {}}', '{"categroy": "a"}'],
        "resume": [
            *(f'{{"budget": {usd}}}' for usd in ("NaN", "Infinity", "1e999", huge, "9" * 5000, "-1", "0", "true")),
            *(f'{{"set": ["{one}"]}}' for one in ("deadline=nan", f"batch_size={huge}", "=", "colour=red")),
            '{"retry": ["B"]}',
            '{"skip": ["\\u0000"]}',
        ],
    }
    paths = ["/%00", "/%ED%A0%80", "/%25", "?limit=0", f"?limit={huge}", "?before=%00", f"/{job}/nothing"]
    paths += [f"/{job}/events?offset={huge}", f"/{job}/events?subtask=%00", f"/{job}/diff?subtask=--output=x"]

    responses = {path: http.get(f"/api/jobs{path}") for path in paths}
    for action, contents in bodies.items():
        responses |= {one[:60]: http.post(f"/api/jobs/{job}/{action}", content=one, headers=JSON) for one in contents}

    assert not {given: one.text for given, one in responses.items() if one.status_code not in (400, 404, 409)}
    assert all(set(one.json()["error"]) == {"code", "message"} for one in responses.values())
    assert "Did you mean 'category'?" in responses['{"categroy": "a"}'].text
    assert "has no subtask" in http.post(f"/jobs/{job}?action=skip", data={"subtask": "A\0"}).text
    assert "has no subtask" in http.get(f"/jobs/{job}/transcript", params={"subtask": "A\0"}).text
    assert "Content-Type" in http.post(f"/api/jobs/{job}/tell", data={"text": "a"}).text
    for content in (b" " * (2**20 + 1), iter([b" " * 2**20, b"{}"])):
        assert refusal(http.post(f"/api/jobs/{job}/approve", content=content, headers=JSON)) == (413, "too-large")
    assert (user("log", job), console.command.stderr) == (before, "")


def test_no_route_answers_without_a_token(user):
    job, console = awaiting_approval(user), Console(user)
    paths = console.http.get("/api/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/api/") for method in paths[path]]

    for given in (None, "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}0", f"Basic {TOKEN}", b"Bearer \xff"):
        stranger = console.client(**JSON, **({"Authorization": given} if given else {}))
        for method, path in [*routes, ("get", "/api/openapi.json"), ("get", f"/api/jobs?token={TOKEN}")]:
            assert refusal(stranger.request(method, path.format(job=job), content="{")) == (401, "unauthorized")
    assert len(routes) == 13


def test_the_printed_link_signs_a_browser_in_and_leaves_its_token_nowhere(user):
    job, console = awaiting_approval(user), Console(user, token=None)
    browser = console.client()
    assert browser.get("/?token=wrong").status_code == browser.get("/api/jobs").status_code == 401

    arrival = browser.get(f"/jobs/{job}?a=b&token={console.token}")

    assert (arrival.status_code, arrival.headers["location"]) == (303, f"/jobs/{job}?a=b")
    assert "HttpOnly" in arrival.headers["set-cookie"]
    assert "frame-ancestors 'none'" in browser.get("/api/jobs").raise_for_status().headers["content-security-policy"]
    assert browser.get(f"{console.url}//shop.test/?token={console.token}").headers["location"] == "/shop.test/"
    ((name, cookie),) = browser.cookies.items()
    assert console.client(Cookie=f"{name}=9{cookie}").get("/api/jobs").status_code == 401
    console.command.signal(signal.SIGTERM)
    assert (console.command.wait().code, console.command.stderr) == (0, "")
    assert console.token not in arrival.headers["set-cookie"]


def test_a_token_that_is_removed_from_the_settings_stops_at_once(user):
    others = user.config.read_text()
    user.config.write_text(f'{others}[serve.tokens]\nann = "{TOKEN}-ann"\n')
    console = Console(user)
    program, browser = console.client(Authorization=f"Bearer {TOKEN}-ann"), console.client()
    browser.get(f"/?token={TOKEN}-ann")
    assert program.get("/api/jobs").status_code == browser.get("/").status_code == 200

    user.config.write_text(others)

    assert program.get("/api/jobs").status_code == 401
    assert browser.get("/").status_code == 401
    assert console.client().get(f"/?token={TOKEN}-ann").status_code == 401
    assert console.http.get("/api/jobs").status_code == 200

    user.config.write_text(f"{others}[serve.tok")
    assert refusal(console.http.get("/api/jobs")) == (503, "system")


def test_only_the_consoles_own_pages_and_names_are_served(user):
    job, console = awaiting_approval(user), Console(user, TIERWORK_SERVE__PUBLIC_URL="HTTPS://Console.shop.test:443/")
    cookie = console.client().get(console.link).headers["set-cookie"]
    browser, other_port = console.client(Cookie=cookie.partition(";")[0]), "http://127.0.0.1:1"

    def tell(headers):
        return browser.post(f"/api/jobs/{job}/tell", json={"text": "More"}, headers=headers)

    assert "Secure" in cookie
    for headers in ({}, {"Origin": "null"}, {"Origin": other_port}, {"Sec-Fetch-Site": "same-site"}):
        assert refusal(tell(headers)) == (403, "cross-site")
    assert not user.events(job, "told")
    for headers in (
        {"Sec-Fetch-Site": "same-origin"},
        {"Origin": console.url},
        {"Origin": "https://console.shop.test"},
    ):
        assert tell(headers).status_code == 200
    hosts = {"localhost:9": 200, "console.shop.test": 200, "shop.test": 400, "127.0.0.1.shop.test": 400, "[": 400}
    assert {host: console.http.get("/api/jobs", headers={"Host": host}).status_code for host in hosts} == hosts


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        ('tokens.ann = ""', "openssl rand"),
        ('tokens.ann = "sesame-open"', "openssl rand"),
        (f'tokens = {{ann = "{TOKEN}", bob = "{TOKEN}"}}', "'ann' has the same one"),
        (f'tokens = "{TOKEN}"', "keys with their values"),
        ('public_url = "https://shop.test/console"', "no path"),
    ],
)
def test_serve_refuses_bad_settings_and_repeats_no_token(user, lines, advice):
    user.config.write_text(f"{user.config.read_text()}[serve]\n{lines}\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        error = user("serve", "--port", taken.getsockname()[1]).error

    assert advice in error
    assert not [token for token in (TOKEN, "sesame") if token in error]


def test_a_token_reaches_no_record_and_no_repository_can_set_one(user, model, monkeypatch):
    user.config.write_text(f'{user.config.read_text()}[serve.tokens]\nsupport = "{TOKEN}"\n')
    user.commit({"oops.txt": TOKEN})
    model.script("A", bash("cat oops.txt"))
    monkeypatch.setenv("TIERWORK_CONFIG", str(user.config))
    monkeypatch.setenv("TIERWORK_SERVER", "of another program")

    log = str(user("log", user.run(subtask("A")).id, "A"))

    assert "[redacted]" in log
    assert TOKEN not in log + repr(load_settings())
    user.write({"tierwork.toml": f'[serve.tokens]\nmine = "{TOKEN}2"\n'})
    assert "may not set serve.tokens.mine" in user.run(subtask("A")).error
