"""All that the live page may send: settings, names that the study has, and numbers."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from simstudy.explore.classroom import Classroom
from simstudy.explore.likelihoods import Detail
from simstudy.explore.numbers import Json
from simstudy.explore.setting import MOST

_SECONDS = 0.3  # of work before the page hears of its progress
_POINTS = 120  # on a likelihood curve, at most


class Ask(BaseModel):
    """`replicate` counts from 1. `data` are columns of numbers as they were typed."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    what: Literal["many", "sample", "exact", "study"]
    settings: dict[str, Any] = {}
    methods: list[str] = []
    estimand: str = ""
    count: Annotated[int, Field(ge=0, le=MOST)] = 0
    replicate: Annotated[int, Field(ge=1, le=MOST)] = 1
    data: dict[str, str] | None = None
    at: FiniteFloat | None = None
    searches: bool = False

    def answer(self, classroom: Classroom) -> Json:
        methods = list(dict.fromkeys(self.methods))
        asked, detail = (self.settings, methods, self.estimand), Detail(_POINTS, self.searches, self.at)
        match self.what:
            case "many":
                return classroom.many(*asked, [self.count], _SECONDS)
            case "sample" if self.data is not None:
                return classroom.own_sample(*asked, self.data, detail)
            case "sample":
                return classroom.samples(*asked, range(self.replicate - 1, self.replicate), detail)[0]
            case "exact":
                return classroom.exact(self.settings, self.estimand)
            case "study":
                return {"text": classroom.setting(self.settings).study_file()}
