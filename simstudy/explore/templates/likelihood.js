// Its likelihood: the curves, the layers that a lecture adds to them, and the surface.

const LAYERS = ["log", "score", "quadratic", "interval", "surface"];
const DEEPEST = -5.6; // on the log scale
const likelihoodChart = new Chart($("#likelihood .chart"));
let likelihoodAxis = {};

function curvesOn(sample) {
  return (sample.likelihood?.curves ?? [])
    .map((each) => ({ ...each, methods: each.methods.filter((name) => !state.off.includes(name)) }))
    .filter((each) => each.methods.length);
}

/** The score needs a point, so until one is dragged it has one on the curve's side. */
function draggedIndex(sample) {
  const [first] = curvesOn(sample);
  if (!first || (state.at === null && !state.show.includes("score"))) return null;
  const { values } = sample.likelihood;
  return state.at === null ? nearestIndex(gaps(first.loglik).map((each) => (Number.isNaN(each) ? -Infinity : each)), -1) : nearestIndex(values, state.at);
}

/** From sample to sample the axis only grows, so that the curve is seen to move, unless it gets lost in it. */
function steadyAxis(values) {
  const key = JSON.stringify([state.settings, state.estimand, state.data]), own = [values[0], values.at(-1)];
  const both = key === likelihoodAxis.key ? extent([...likelihoodAxis.span, ...own]) : own;
  likelihoodAxis = { key, span: both[1] - both[0] > 2.2 * (own[1] - own[0]) ? own : both };
  return padded(likelihoodAxis.span, 0.02);
}

function paintCurves(marks, sample, curves, height, [bottom, top]) {
  const { values } = sample.likelihood, { ink, grey } = inks();
  const heights = (logs) => logs.map((each) => (each === null ? NaN : height(Math.max(each, -60))));
  if (sample.truth !== null) {
    marks.line([sample.truth, sample.truth], [bottom, bottom + 0.93 * (top - bottom)], ink, { dash: "dashed", width: 2 });
    marks.text(sample.truth, bottom + 0.93 * (top - bottom), "truth", ink);
  }
  curves.forEach((curve, index) => {
    const colour = colourOf(curve.methods[0]), y = heights(curve.loglik), known = (_, at) => !Number.isNaN(y[at]);
    const x = values.filter(known);
    marks.area([x[0], ...x, x.at(-1)], [bottom, ...y.filter(known).map((each) => Math.max(each, bottom)), bottom], colour, 0.09);
    marks.line(values, y, colour, { width: 3.5 + (curves.length - 1 - index) });
    if (curve.top !== null) marks.dots([values[curve.top]], [height(0)], colour, { size: 11 });
    if (state.show.includes("quadratic")) marks.line(values, heights(curve.quadratic), colour, { dash: "dotted", width: 3 });
    if (state.show.includes("interval")) {
      for (const limit of curve.interval) marks.line([limit, limit], [bottom, height(curve.cutoff)], colour, { width: 1.5 });
      marks.dots(curve.interval, curve.interval.map(() => height(curve.cutoff)), colour, { hollow: true, size: 10 });
    }
  });
  if (state.show.includes("interval")) {
    const cut = height(curves[0].cutoff), far = likelihoodAxis.span;
    marks.line(padded(far, 0.02), [cut, cut], grey, { width: 1.5 });
    marks.text(far[1], cut, shown(cut), grey, { align: "right", up: 3 });
    methodsOn().filter(({ name }) => sample.results[name]?.interval).forEach(({ name }, index) => {
      const y = bottom + (top - bottom) * 0.028 * (index + 1);
      marks.line(sample.results[name].limits.map((each) => Math.min(Math.max(each, 2 * far[0] - far[1]), 2 * far[1] - far[0])), [y, y], colourOf(name), { width: 6 });
    });
  }
}

function paintDragged(marks, sample, curves, height, [bottom]) {
  const place = draggedIndex(sample), at = sample.likelihood.values[place], [low, high] = likelihoodAxis.span;
  marks.line([at, at], [bottom, height(0)], inks().ink, { width: 1.5 });
  marks.dots([at], [bottom], inks().ink, { marker: "triangle", size: 24 });
  for (const curve of curves.filter((each) => each.loglik[place] !== null)) {
    const colour = colourOf(curve.methods[0]), here = curve.loglik[place], slope = curve.score[place], arm = (high - low) / 5;
    if (state.show.includes("score") && slope !== null) marks.line([at - arm, at + arm], [here - slope * arm, here + slope * arm], inks().ink, { width: 2.5 });
    marks.dots([at], [height(here)], colour, { size: 15, hollow: true, width: 3.5 });
  }
}

/** Each gives the words for what it drew. */
function paintGrid(marks, curve, height, [bottom]) {
  const rounds = curve.grid.slice(0, state.grid);
  rounds.forEach(([values, logs, best], index) => {
    const last = index === rounds.length - 1, colour = last ? inks().ink : inks().grey, y = logs.map(height);
    marks.line(values.flatMap((each) => [each, each, NaN]), y.flatMap((each) => [bottom, each, NaN]), colour, { width: 1.2, alpha: last ? 0.8 : 0.4 });
    marks.dots(values, y, colour, { size: last ? 8 : 6 });
    if (last) marks.dots([values[best]], [y[best]], alertInk(), { marker: "diamond", size: 22 });
  });
  if (!rounds.length) return "";
  const [values, , best] = rounds.at(-1);
  return `Grid ${rounds.length} of ${curve.grid.length}: ${values.length} values, ${shown(values[1] - values[0], 2)} apart. The best is ${shown(values[best], 7)}.`;
}

function paintNewton(marks, curve) {
  const steps = curve.newton.slice(0, state.newton), last = steps.at(-1), next = curve.newton[steps.length];
  if (!last) return "Newton's method needs a rounded peak, which this likelihood lacks.";
  marks.line(evenly(last.ends, last.parabola.length), last.parabola, inks().ink, { width: 2.5 });
  if (next) {
    const peak = last.parabola[(last.parabola.length - 1) / 2];
    marks.line([next.value, next.value], [peak, next.loglik], inks().ink, { width: 1.5, dash: "dotted" });
    marks.dots([next.value], [next.loglik], alertInk(), { hollow: true, size: 12 });
  }
  marks.dots(steps.map((each) => each.value), steps.map((each) => each.loglik), inks().grey, { size: 9 });
  marks.dots([last.value], [last.loglik], alertInk(), { marker: "diamond", size: 22 });
  const visited = curve.newton.slice(0, steps.length + 1).map((each) => shown(each.value, 5)).join(" → ");
  return `Newton: ${visited}${next ? ", the top of the parabola." : ". It has converged."}`;
}

function drawSurface(curves) {
  const panel = $("#likelihood"), curve = curves.find((each) => each.surface?.contours);
  if (!curve) return sayAbsent(panel, `There is no surface: ${curves[0].surface.absent}.`), [];
  const { names, contours, peak, truth, profiled } = curve.surface, marks = new Marks(), colour = colourOf(curve.methods[0]);
  const x = padded([...contours.flatMap((each) => each.x), truth[0]], 0.05), y = padded([...contours.flatMap((each) => each.y), truth[1]], 0.07);
  for (const each of contours) {
    marks.area(each.x, each.y, colour, 0.17);
    marks.line([...each.x, each.x[0]], [...each.y, each.y[0]], colour, { width: 1.5 });
    const top = each.y.indexOf(Math.max(...each.y));
    if (each.ratio < 0.5) marks.text(each.x[top], each.y[top], String(each.ratio), inks().ink);
  }
  if (truth[0] !== null) marks.line([truth[0], truth[0]], y, inks().ink, { dash: "dashed", width: 2 });
  if (truth[1] !== null) marks.line(x, [truth[1], truth[1]], inks().ink, { dash: "dashed", width: 2 });
  marks.dots([peak[0]], [peak[1]], alertInk(), { marker: "diamond", size: 20 });
  likelihoodChart.draw(marks, { x, y, xLabel: names[0], yLabel: names[1] });
  const ratios = [...new Set(contours.map((each) => each.ratio))].join(", ");
  return [
    element("p", {}, ...namesOf(curve.methods), `: the peak ◆ is at ${names[0]} = ${shown(peak[0])} and ${names[1]} = ${shown(peak[1])}.`),
    element("p", { className: "note" }, `Contours: ${ratios} of its height${profiled ? ", profiled" : ""}.${truth.some((each) => each !== null) ? " Dashes: the truth." : ""}`),
  ];
}

function readout(sample, curves) {
  const place = draggedIndex(sample), { values } = sample.likelihood;
  if (state.show.includes("interval")) {
    const decimals = Math.min(Math.max(2 - Math.floor(Math.log10(values.at(-1) - values[0])), 0), 12);
    const limits = (each) => each.interval.map((limit) => (limit === null ? "?" : Math.abs(limit) > 1e299 ? (limit > 0 ? "∞" : "−∞") : limit.toFixed(decimals).replace("-", "−"))).join(" to ");
    return [
      table(["", "Above the line"], curves.map((each) => [namesOf(each.methods), limits(each)])),
      element("p", { className: "note" }, "Thick bars: each method's own interval."),
    ];
  }
  if (place === null) {
    const hint = state.show.includes("quadratic") ? "Dotted: the parabola with the peak's curvature, which gives the SE." : "Drag here to move the model.";
    return [
      table(["", "Highest at"], curves.map((each) => [namesOf(each.methods), each.top === null ? "no finite value" : shown(values[each.top], 4)])),
      element("p", { className: "note" }, hint),
    ];
  }
  const ratio = (log) => (log === null ? "" : log < -9 ? "<0.0001" : Math.exp(log).toPrecision(2)), score = state.show.includes("score");
  return [table(
    [`${state.estimand} = ${shown(values[place], 4)}`, score ? "Ratio" : "Likelihood ratio", ...(score ? ["Score"] : [])],
    curves.map((each) => [namesOf(each.methods), ratio(each.loglik[place]), ...(score ? [each.score[place] === null ? "" : shown(each.score[place])] : [])]),
  )];
}

function absentText(sample) {
  const reasons = Object.entries(sample.likelihood?.absent ?? {}).filter(([name]) => !state.off.includes(name));
  return [...Map.groupBy(reasons, ([, why]) => why)].map(([why, each]) => `${each.map(([name]) => name).join(", ")}: ${why}.`).join("\n");
}

function drawLikelihood(sample) {
  const panel = $("#likelihood"), curves = curvesOn(sample), holder = panel.querySelector(".readout");
  const kinds = new Set(curves.map((each) => each.kind));
  panel.querySelector("h2").textContent = `Its ${kinds.size === 1 && !state.show.includes("surface") ? [...kinds][0] : "likelihood"}`;
  for (const button of panel.querySelectorAll(".layers button")) button.disabled = !curves.length;
  sayAbsent(panel, sample.beyond ?? (curves.length ? "" : `This panel does not apply.\n\n${absentText(sample)}`));
  if (!curves.length) return holder.replaceChildren();
  if (state.show.includes("surface")) return holder.replaceChildren(...drawSurface(curves));
  const log = state.show.includes("log"), height = log ? (each) => each : Math.exp, y = log ? [DEEPEST, 0.9] : [0, 1.17];
  const marks = new Marks(), x = steadyAxis(sample.likelihood.values), place = draggedIndex(sample);
  paintCurves(marks, sample, curves, height, y);
  if (place !== null) paintDragged(marks, sample, curves, height, y);
  const searched = [state.grid && paintGrid(marks, curves[0], height, y), state.newton && paintNewton(marks, curves[0])].filter(Boolean);
  likelihoodChart.draw(marks, { x, y, xLabel: state.estimand, yLabel: log ? "Log-likelihood − maximum" : "Likelihood / maximum", ticks: 4 });
  likelihoodChart.holder.ariaValueNow = sample.likelihood.values[place ?? curves[0].top ?? 0];
  holder.replaceChildren(
    ...(searched.length ? searched.map((text) => element("p", {}, ...namesOf(curves[0].methods), element("br"), text)) : readout(sample, curves)),
    element("p", { className: "note" }, absentText(sample)),
  );
}
