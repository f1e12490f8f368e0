"""The key `impute`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from simstudy.expressions import Call, Expression, Name, names, walk
from simstudy.methods.compose.impute.chained import ColumnModel
from simstudy.methods.compose.impute.procedure import Imputation
from simstudy.methods.compose.wrapper import Reader, refuse_all_but_wald
from simstudy.methods.options import Options
from simstudy.methods.protocol import Procedure
from simstudy.methods.r_habits import imputation_advice
from simstudy.plan.description import listed

_FAMILIES = ("normal", "bernoulli", "categorical")


def read_imputation(options: Options, read_inner: Reader) -> Procedure | None:
    if not (written := options.take("impute")):
        return read_inner(options)
    own = Options((*options.path, "impute"), dict(written), replace(options.context, keys=()))
    times, cycles, columns = own.whole("times", 20, 2), own.whole("cycles", 10, 1), own.get("columns")
    if not (
        isinstance(columns, Mapping)
        and columns
        and all(isinstance(each, Mapping) for each in columns.values())
    ):
        own.refuse("columns", imputation_advice(options, times))
        columns = {}
    else:
        own.refuse_unasked(None)
    models = {
        name: _model(name, Options((*own.path, "columns", name), dict(keys), own.context))
        for name, keys in columns.items()
    }
    refuse_all_but_wald(options, "cannot be pooled by Rubin's rules")
    if (inner := read_inner(options)) is None or not models:
        return None
    _refuse_is_missing(options, [*inner.expressions, *_predictors(models)], columns)
    if not inner.functions and columns.keys().isdisjoint(names(*inner.expressions)):
        options.refuse(
            "impute",
            f"the analysis does not read {listed(list(columns), 'or')}, so imputing would change nothing. "
            "Work out any derived column in the formula, or under steps",
        )
    elif derived := options.context.missing_with(columns).intersection(names(*inner.expressions)):
        options.refuse(
            "impute",
            f"{min(derived)} is made from an imputed column, but would keep its gaps, and those rows would "
            "be left out. Work it out in the formula or under steps, or impute it too",
        )
    unpooled = frozenset(inner.estimands if options.resampled else options.context.outcomes)
    if lacking := [name for name in inner.without_se if name not in unpooled]:
        options.refuse(
            "impute", f"Rubin's rules need a standard error, and this method has none for {lacking[0]}"
        )
    sound = {name: model for name, model in models.items() if model}
    return Imputation(inner, sound, times, cycles, unpooled) if len(sound) == len(models) else None


def _predictors(models: Mapping[str, ColumnModel | None]) -> list[Expression]:
    return [each for model in models.values() if model for each in model.formula.expressions]


def _refuse_is_missing(options: Options, readers: Sequence[Expression], imputed: Collection[str]) -> None:
    for reader in readers:
        for name in imputed:
            if Call("is_missing", (Name(name),)) in walk(reader.root):
                options.problems.add(
                    reader.place,
                    f"once {name} is imputed it is never missing. For the rows that lacked it, "
                    f"make a column of the data, as in gone: is_missing({name})",
                )


def _model(name: str, options: Options) -> ColumnModel | None:
    family, formula = options.choice("family", _FAMILIES, "normal"), options.formula()
    donors = options.whole("donors", 5, 1) if "donors" in options else None
    if "family" not in options:
        options.refuse("family", f"this key is required. Choose from: {', '.join(_FAMILIES)}")
    if donors and family != "normal":
        options.refuse("donors", "predictive mean matching goes with family: normal")
    options.get("donors")
    options.refuse_unasked(None)
    if formula is None:
        return None
    assert formula.response is not None
    if (
        formula.response.root != Name(name)
        or name in options.context.values
        or name in names(*(each.expression for each in formula.variables))
    ):
        options.refuse("formula", f"the column {name} stands alone before the ~, and only there")
    options.context.check(*formula.expressions)
    return ColumnModel(family, formula, donors)
