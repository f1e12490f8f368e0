"""Which columns can make a method leave rows out."""

from simstudy.expressions import names
from simstudy.plan.mechanism import Process
from simstudy.study.plan import BuiltIn


def sources_of_missing(procedure: BuiltIn, process: Process) -> list[str]:
    """The columns, among those that a fit reads or that these are made from, in which values go missing."""
    covariates = process.covariates.columns if process.covariates else {}
    sources = {name: {name} for name, value in covariates.items() if value.missing is not None}
    for name, expression in {**process.fixed, **process.data}.items():
        read = names(expression)
        sources[name] = {source for each in read for source in sources.get(each, ())}
        if "NA" in read:
            sources[name].add(name)
    read = names(*procedure.model.expressions, procedure.cluster)
    return sorted({source for name in read for source in sources.get(name, ())})
