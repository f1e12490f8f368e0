import pytest
from fitting import data_sets, fit

from simstudy.design.surv import split_surv
from simstudy.errors import InputError


@pytest.mark.parametrize(
    ("text", "plain", "keys"),
    [
        ("Surv(t, died) ~ x", "t ~ x", {"event": "died"}),
        ("Surv(t)~1", "t ~1", {}),
        ("Surv(minimum(t, 5), status == 2) ~ log(x)", "minimum(t, 5) ~ log(x)", {"event": "status == 2"}),
        ("Surv(event = d, time = t) ~ x", "t ~ x", {"event": "d"}),
        ("Surv(a, b, d) ~ x", "b ~ x", {"entry": "a", "event": "d"}),
        ("y ~ x", "y ~ x", {}),
    ],
)
def test_surv_is_split_into_keys(text, plain, keys):
    assert split_surv(text) == (plain, keys)


@pytest.mark.parametrize("text", ["Surv() ~ x", 'Surv(t, d, type="left") ~ x', "Surv(a, b, c, d) ~ x"])
def test_other_kinds_of_censoring_are_refused(text):
    with pytest.raises(InputError, match="write Surv"):
        split_surv(text)


def test_a_family_takes_surv_for_its_event():
    data = data_sets(40, 1, x="normal()", t="exponential(1)", d="bernoulli(0.7)")
    theirs = fit(data, family="weibull", formula="Surv(t, d) ~ x", tests={"x": "Surv(t, d) ~ 1"})
    assert (
        theirs.p_value == fit(data, family="weibull", formula="t ~ x", event="d", tests={"x": "~ 1"}).p_value
    )
    with pytest.raises(InputError, match="names the event already"):
        fit(data, "coef.x", family="weibull", formula="Surv(t, d) ~ x", event="d")
