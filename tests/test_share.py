"""`glm-explorer --share`, and the link that the QR code holds. No server is started here."""

import os

import pytest

from glmcore import cli
from glmcore.errors import InputError
from glmcore.lessons.lan_address import classroom_address
from glmcore.ui.teaching.page_frame import students_link

OWN = ["127.0.0.1", "203.0.113.9", "172.17.0.1", "192.168.1.20"]


@pytest.fixture
def served(monkeypatch):
    calls = []
    monkeypatch.setattr("glmcore.ui.server.launch.serve", calls.append)
    monkeypatch.setattr(cli, "own_addresses", lambda: OWN)
    monkeypatch.setenv("GLM_EXPLORER_LOCAL", "1")
    monkeypatch.setenv("GLM_EXPLORER_OPEN", "{}")
    return calls


def test_sharing_serves_one_private_address_under_the_hosted_rules(served):
    cli.main(["--share"])
    assert {"--server.address=192.168.1.20", "--server.maxUploadSize=50"} <= set(served[0])
    assert [each for each in served[0] if "allowedHosts" in each] == ["--server.allowedHosts=192.168.1.20"]
    assert not {"GLM_EXPLORER_LOCAL", "GLM_EXPLORER_OPEN"} & set(os.environ)


@pytest.mark.parametrize(
    "arguments", [["--share", __file__], ["--address=127.0.0.1"], ["--share", "--address=nowhere"]]
)
def test_what_sharing_refuses(served, arguments):
    with pytest.raises(SystemExit):
        cli.main(arguments)
    assert served == []


def test_a_public_address_is_never_picked_unasked():
    with pytest.raises(InputError, match="no private network"):
        classroom_address(OWN[:2])
    assert classroom_address(OWN[:2], OWN[1]) == OWN[1]


def test_students_get_the_step_without_presenting_mode():
    place = {"lesson": "ozone", "step": "3", "present": "1"}
    assert (
        students_link("http://class.test/walkthroughs", place) == "http://class.test/walkthroughs?lesson=ozone&step=3"
    )
    assert students_link("http://localhost:8501/walkthroughs", place) is None
