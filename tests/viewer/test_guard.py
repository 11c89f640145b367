"""What another site's page can send is refused. browser.py tries it from a real one."""

import pytest

from axoncore.viewer.guard import MOST_BYTES

STEP = b'{"x": [1, 2, 3]}'
JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (JSON | {"Origin": "https://other.example"}, 403),
        (JSON | {"Origin": "null"}, 403),
        (JSON | {"Origin": "http://127.0.0.1:1"}, 403),
        (JSON | {"Host": "other.example", "Origin": "http://other.example"}, 403),
        (JSON | {"Host": "localhost.other.example"}, 403),
        (JSON | {"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain; application/json"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({}, 415),
        (JSON | {"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),  # through a tunnel
    ],
)
def test_only_its_own_page_and_programs_may_step(api, headers, status):
    assert api.post("step", content=STEP, headers=headers).status_code == status
    assert api.get("state").json()["steps"] == (status == 200)


def test_another_site_may_link_to_the_page_and_read_nothing(api):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    page = api.get(api.viewer.url, headers=link)
    assert page.status_code == 200
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert api.get(api.viewer.url, headers=link | {"Sec-Fetch-Dest": "iframe"}).status_code == 403
    assert api.get("learned-model", headers=link).status_code == 403
    assert api.get("learned-model", headers={"Host": "other.example"}).status_code == 403


def test_the_pages_that_load_from_the_network_are_off(api):
    assert {api.get(f"{api.viewer.url}/{page}").status_code for page in ("docs", "redoc")} == {404}


@pytest.mark.parametrize("chunked", [False, True])
def test_a_request_s_size_is_limited(api, chunked):
    for size, status in ((MOST_BYTES, 200), (MOST_BYTES + 1, 413)):
        body = STEP.ljust(size)
        response = api.post("step", content=iter([body]) if chunked else body, headers=JSON)
        assert response.status_code == status
