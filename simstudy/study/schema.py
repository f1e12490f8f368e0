"""The keys of a study and their types. These classes are also the typed way to write one in Python."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    FiniteFloat,
    PlainValidator,
    SkipValidation,
    Tag,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from simstudy import limits

T = TypeVar("T")


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays, tuples and ranges, as the lists and numbers that YAML would give."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple | range) else value


def _whole(value: Any) -> Any:
    value = _plain(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _data(value: Any) -> Any:
    value = _plain(value)
    if value is None:
        raise ValueError("has no value")
    if isinstance(value, list):
        if not value:
            raise ValueError("the list is empty")
        return [_data(item) for item in value]
    if not isinstance(value, str | int | float) or value != value:
        raise ValueError("must be a number, a text or a list of them")
    return value


def _expression(value: Any) -> Any:
    if isinstance(value, Mapping):
        raise ValueError("must be a number or an expression, such as normal(mean=0, sd=1)")
    return _data(value)


def _code(value: Any) -> Any:
    if not isinstance(value, str) and not callable(value):
        raise ValueError("must name a function, as in analysis.py:welch or fit.R:mixed")
    return value


def _level(value: Any) -> Any:
    if isinstance(value, str | int | float) and str(value).rstrip("% ").replace(".", "", 1).isdecimal():
        percent = float(str(value).rstrip("% "))
        if 1 < percent < 100:
            raise ValueError(f"is a proportion, not a percentage: write {percent / 100:g}")
    return value


def _shape(value: Any) -> str:
    return "<keys>" if isinstance(value, Mapping | BaseModel) else "<value>"


_BY_SHAPE = Discriminator(_shape)
_VALUES = WithJsonSchema({"type": ["number", "string", "boolean", "array"]})
Whole = Annotated[int, BeforeValidator(_whole)]
Count = Annotated[int, Field(ge=1, le=limits.REPLICATES), BeforeValidator(_whole)]
Range = Annotated[Sequence[FiniteFloat], Field(min_length=2, max_length=2), BeforeValidator(_plain)]
Several = Annotated[Sequence[T], BeforeValidator(_plain)]
Data = Annotated[Any, PlainValidator(_data), _VALUES]
Expr = Annotated[Any, PlainValidator(_expression), _VALUES]
Code = Annotated[str | Callable[..., Any], PlainValidator(_code), WithJsonSchema({"type": "string"})]


class Keys(BaseModel):
    """A mapping with known keys. Nothing is coerced: `true` is not 1."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, use_attribute_docstrings=True)


class FromFactor(Keys):
    """An option that a factor sets."""

    factor: str
    """The factor's name."""


Option = Annotated[Annotated[T, Tag("<value>")] | Annotated[FromFactor, Tag("<keys>")], _BY_SHAPE]


class Likelihood(Keys):
    """A family made from a log-density written in Python."""

    function: Code
    """file.py:name, called as `name(y, **parameters)`."""
    parameters: Mapping[str, str] = Field(min_length=1)
    """Each parameter's domain: real, positive or probability. The formula models the first."""
    start: Mapping[str, float] = {}
    """Where the search starts, for parameters whose default start fails."""
    discrete: bool = False
    """Whether the function gives a log-probability rather than a log-density."""


def _family_shape(value: Any) -> str:
    if isinstance(value, FromFactor) or (isinstance(value, Mapping) and "factor" in value):
        return "<factor>"
    return _shape(value)


FamilyChoice = Annotated[
    Annotated[str, Tag("<value>")]
    | Annotated[FromFactor, Tag("<factor>")]
    | Annotated[Likelihood, Tag("<keys>")],
    Discriminator(_family_shape),
]


def _second_formula(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, int | float):
        key = info.field_name
        raise ValueError(f"give a formula, as {key}: ~ x. To fix its value, write hold: {{{key}: {value}}}")
    return value


def _named_parts(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str | list):
        what = "estimand" if info.field_name == "estimates" else "test"
        part = value if isinstance(value, str) else "coef.x" if what == "estimand" else "y ~ 1"
        raise ValueError(f"give each {what} by its name, as in {info.field_name}: {{NAME: {part}}}")
    return value


Estimate = Annotated[
    Annotated[Expr, Tag("<value>")] | Annotated[Mapping[str, Expr], Tag("<keys>")], _BY_SHAPE
]
_NAMED = BeforeValidator(_named_parts)
SecondFormula = Annotated[Option[str] | None, BeforeValidator(_second_formula)]


class Method(Keys):
    """One way to analyse a data set. A key named after a second parameter is its formula: `sd: ~ x`."""

    model_config = ConfigDict(extra="allow")

    family: FamilyChoice | None = None
    """The distribution that the model assumes."""
    procedure: Option[str] | None = None
    """In place of a family: cox, t_test, meta_analysis and the like."""
    formula: Option[str] | None = None
    """As in R: log(y) ~ x * C(g)."""
    link: Option[str] | None = None
    """Such as log or probit. Each family has a default."""
    offset: Expr | None = None
    """Added to the linear predictor."""
    trials: Expr | None = None
    """The number of trials in each row."""
    lower: Expr | None = None
    """The limit below which the response is truncated."""
    upper: Expr | None = None
    """The limit above which the response is truncated."""
    event: Expr | None = None
    """1 in the rows that are not censored."""
    hold: Mapping[str, Expr] = {}
    """Parameters held at a value."""
    estimator: Option[str] | None = None
    """ml, ols, quasi, firth, reml or gee; for a meta-analysis, how the heterogeneity is estimated."""
    se: Option[str] | None = None
    """model, hc0 to hc3, cluster(COLUMN), cr0(COLUMN), cr2(COLUMN), cr3(COLUMN), stacked or bootstrap."""
    df: Option[Expr] | None = None
    """The reference t's degrees of freedom: residual, satterthwaite, kenward_roger, or an expression."""
    interval: Option[str] | None = None
    """wald, t, wald_link, profile, bootstrap, wilson, agresti_coull, clopper_pearson, jeffreys, chi_square"""
    resampling: Option[str] | None = None
    """For the bootstrap: nonparametric, parametric, or cluster(COLUMN)."""
    resamples: Option[Annotated[Whole, Field(ge=19, le=1_000_000)]] | None = None
    """For the bootstrap: how many. The default is 999."""
    test: Option[str] | None = None
    """wald, lr or score."""
    estimates: Annotated[Mapping[str, Estimate], _NAMED] = {}
    """For each estimand, an expression of the fit, such as coef.x or fit.p."""
    tests: Annotated[Mapping[str, str], _NAMED] = {}
    """For each name, a nested formula to test against."""
    subset: Option[Expr] | None = None
    """Only the rows where this holds are analysed."""
    weights: Option[Expr] | None = None
    """Prior weights, as in R's lm and glm."""
    instruments: Option[str] | None = None
    """For two-stage least squares: ~ z + x."""
    correlation: Option[str] | None = None
    """independent(g), exchangeable(g), ar1(time | g) or unstructured(time | g)."""
    quadrature: Option[Whole] | None = None
    """The number of points of adaptive quadrature over one random effect."""
    variance: Option[Expr] | None = None
    """In a meta-analysis, each study's sampling variance."""
    strata: Option[Expr] | None = None
    """In a survival analysis, rows are compared only within these."""
    entry: Expr | None = None
    """The time at which a row comes to be at risk."""
    ties: Option[str] | None = None
    """efron or breslow."""
    steps: Mapping[
        str, Annotated[Annotated[Expr, Tag("<value>")] | Annotated["Method", Tag("<keys>")], _BY_SHAPE]
    ] = {}
    """Fits and columns that are made first, top to bottom."""
    impute: SkipValidation[Mapping[str, Any]] = {}  # its reader says what to type for anything else
    """Multiple imputation: times, cycles, and a model for each of the columns."""
    choose: Any = None
    """In place of a family: rules that pick another method's result, or {lowest: aic, among: [a, b]}."""
    args: Mapping[str, Data] = {}
    """Further arguments for the function."""
    returns: list[str] | None = None
    """Names that the function returns only now and then."""
    function: Code | None = None
    """file.py:name or file.R:name, in place of a built-in model."""
    fallback: str | None = None
    """The method whose result stands in where this one fails."""
    timeout: Annotated[float, Field(gt=0)] | None = None
    """Seconds that one replicate's fit may take."""
    # Any second parameter may have a formula. These are spelt out for type checkers and editors.
    sd: SecondFormula = None
    sdlog: SecondFormula = None
    shape: SecondFormula = None
    size: SecondFormula = None
    gamma: SecondFormula = None
    dispersion: SecondFormula = None
    zero: SecondFormula = None


NAMED_PARTS = ("estimates", "tests", "hold", "steps", "args")  # whose own keys are names of the user's


class SimulatedTruth(Keys):
    """A truth that has no formula, computed from one very large sample."""

    average: Expr | None = None
    """An expression of the data, whose population average is the truth."""
    limit: str | None = None
    """A method, whose large-sample limit is the truth."""
    rows: Annotated[Whole, Field(ge=1000, le=limits.REPLICATES)] = 2_000_000
    """How many to simulate in all."""


class Estimand(Keys):
    """A quantity to estimate."""

    truth: Annotated[Annotated[Expr, Tag("<value>")] | Annotated[SimulatedTruth, Tag("<keys>")], _BY_SHAPE]
    """A number, an expression, or a simulated truth."""
    h0: Expr | None = None
    """The value that is tested."""


class Precision(Keys):
    """Run each scenario until its Monte Carlo SEs are small enough."""

    mcse: Mapping[str, Annotated[float, Field(gt=0)]] = Field(min_length=1)
    """For each measure, the largest Monte Carlo SE to accept."""
    max: Count = 1_000_000
    """The most replicates that a scenario gets."""


class Covariates(Keys):
    """Columns taken from a data file."""

    file: str
    """CSV, Excel, Parquet or Stata."""
    columns: Several[str] | None = None
    """By default, all of them."""
    resample: bool = False
    """Draw n rows with replacement in each replicate, instead of keeping the file's rows."""
    repeat: Mapping[str, Expr] = {}
    """For a column of groups, how many there are to be. The file's are taken in turn, each with its rows."""


class SolvedConstant(Keys):
    """A constant that is solved for in each scenario."""

    solve: Expr
    """A statistic of the data, such as mean(y)."""
    target: Expr
    """The value that the statistic should have."""
    between: Range
    """The range of the constant to search."""
    rows: Annotated[Whole, Field(ge=10_000, le=limits.REPLICATES)] = 2_000_000
    """The size of the sample on which it is solved."""


class TestData(Keys):
    """Fresh rows for each replicate, on which a fit is scored."""

    n: Expr
    """How many."""


class Solve(Keys):
    """What `simstudy solve` looks for."""

    factor: str = "n"
    """The factor or constant to find."""
    between: Range | None = None
    """The range to search."""
    measure: str = "rejection"
    """The default, rejection, is power."""
    target: float
    """The value that the measure should reach."""
    method: str | None = None
    """By default, each."""
    estimand: str | None = None
    """By default, each."""


class Theory(Keys):
    """The value that theory gives a measure."""

    measure: str
    """Such as bias or coverage."""
    value: Expr
    """An expression of the factors and constants."""
    method: str | None = None
    """By default, all."""
    estimand: str | None = None
    """By default, all."""


class Question(Keys):
    """What `simstudy explore` asks a class, before it shows the results."""

    ask: str
    choices: Several[str | int | float] = []
    """What the class may predict."""
    correct: str | int | float | None = None
    """The right one of the choices."""
    answer: str
    set: Mapping[str, Data] = {}
    """One value for any of the factors and constants."""
    estimand: str | None = None
    data: Mapping[str, Annotated[Several[FiniteFloat], Field(min_length=1)]] = {}
    """Columns of numbers, to show in place of a simulated sample."""
    at: FiniteFloat | None = None
    """A value of the estimand to mark on the likelihood."""


def _column(value: Any) -> Any:
    return value if callable(value) else _expression(value)


class Study(Keys):
    """A simulation study."""

    title: str = ""
    aim: str = ""
    """The question that the report opens by answering."""
    notes: str = ""
    """Text for the reader of the report, such as what to look for."""
    seed: Annotated[Whole, Field(ge=0)] | None = None
    """Without one, a seed is drawn and recorded."""
    replicates: Annotated[
        Annotated[Count, Tag("<value>")] | Annotated[Precision, Tag("<keys>")], _BY_SHAPE
    ] = 1000
    """The data sets in each scenario, or a precision to reach."""
    level: Annotated[float, Field(gt=0, lt=1), BeforeValidator(_level)] = 0.95
    """Of intervals. Tests are at 1 - level."""
    factors: Mapping[str, Data] = {}
    """A list is varied, and lists are crossed. n is the number of rows."""
    scenarios: Several[Mapping[str, Data]] = []
    """Values that go together. Each entry is crossed with the factors."""
    constants: Mapping[
        str, Annotated[Annotated[Data, Tag("<value>")] | Annotated[SolvedConstant, Tag("<keys>")], _BY_SHAPE]
    ] = {}
    """Values that are never varied. A list here is one vector."""
    exclude: Expr | None = None
    """Scenarios where this holds are left out."""
    covariates: Covariates | None = None
    fixed: Mapping[str, Expr] = {}
    """Columns drawn once, and kept for all replicates."""
    data: Mapping[str, Annotated[Any, PlainValidator(_column), _VALUES]] = {}
    """Columns, evaluated top to bottom in every replicate; or function: file.py:name."""
    test_data: TestData | None = None
    estimands: Mapping[
        str, Annotated[Annotated[Expr, Tag("<value>")] | Annotated[Estimand, Tag("<keys>")], _BY_SHAPE]
    ] = {}
    """Each estimand's true value."""
    outcomes: Several[str] = []
    """The methods' results that have no true value."""
    methods: Mapping[str, Method] = Field(min_length=1)
    """The analyses. All see the same data sets."""
    measures: Mapping[str, Expr] = {}
    """Smooth functions of means over the replicates, as in mean(p_value < 0.01)."""
    theory: Several[Theory] = []
    solve: Solve | None = None
    questions: Several[Question] = []
    """For a class to predict, in `simstudy explore`."""

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_sections(cls, document: Any) -> Any:
        if not isinstance(document, Mapping):
            return document
        return {
            key: value for key, value in document.items() if value is not None or key not in cls.model_fields
        }


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a study file, for editors."""
    document = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Study.model_json_schema()}
    # A user's likelihood names its own parameters, so any other key must at least be a second formula.
    formula = {"type": "string", "pattern": "^ *~"}
    document["$defs"]["Method"]["additionalProperties"] = {"anyOf": [formula, {"$ref": "#/$defs/FromFactor"}]}
    return document
