import json
from pathlib import Path

import pytest

from simstudy.execution import sandbox
from simstudy.explore.classroom import Classroom
from simstudy.explore.requests import Ask
from simstudy.study.build import make_plan

CONFIGS = Path(__file__).parent.parent.parent / "configs"


class Asker:
    """Asks a classroom as its page does, and gets the answer through JSON."""

    def __init__(self, study, **options):
        study = CONFIGS / f"{study}.yaml" if isinstance(study, str) else study
        self.classroom = Classroom(make_plan(study, **options))
        self.about = json.loads(json.dumps(self.classroom.about(), allow_nan=False))

    def __call__(self, what, **given):
        usual = {"methods": self.classroom.methods, "estimand": self.about["estimands"][0]}
        while True:
            answer = Ask(what=what, **usual | given).answer(self.classroom)
            if what != "many" or answer["counts"] == [min(given["count"], answer["most"])]:
                return json.loads(json.dumps(answer, allow_nan=False))


@pytest.fixture
def asker():
    with sandbox.session():
        yield Asker


@pytest.fixture(scope="session")
def configs():
    return CONFIGS
