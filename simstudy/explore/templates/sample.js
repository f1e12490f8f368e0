// This sample: its data under the true model and the fitted ones, and each method's result.

const sampleChart = new Chart($("#sample .chart"));
const highest = (...lists) => Math.max(0, ...lists.flat(2).filter(Number.isFinite));

const outliving = ([times, shares], time) => shares[times.findLastIndex((each) => each <= time)] ?? 1;

/** Each painter adds the data and then the `models`, and gives the axes. A model has points, curves, a colour and a dash. */
const PAINTERS = {
  bars(marks, picture, models) {
    // One observation is a column, in which each model's height is its likelihood.
    const { points, heights } = picture, seen = picture.rows === 1 ? heights.indexOf(1) : -1;
    const top = seen < 0 ? lockedTop(picture, models, 1.02) : Math.min(1.6 * highest(picture.truth?.curves ?? [], models.map((each) => each.fitted ?? [])), 1.12) || 1;
    points.forEach((x, index) => marks.area(...Marks.steps([x - 0.4, x + 0.4], [Math.min(heights[index] * (seen < 0 ? 1 : 2), top)]), inks().grey, seen < 0 ? 0.38 : 0.25));
    const chances = seen < 0 ? [] : models.filter((each) => each.methods && each.curves[0][seen] !== null).slice(0, 2);
    chances.forEach(({ curves: [curve], colour }, index) => {
      const right = seen < points.length / 2;
      marks.text(points[seen] + (right ? 0.5 : -0.5), top * (0.92 - 0.07 * index), `P(${picture.labels[seen]}) = ${curve[seen].toFixed(3)}`, colour, { align: right ? "left" : "right" });
    });
    for (const { curves: [curve], colour, dash, width } of models) {
      marks.line(points, curve, colour, { dash, width: width - 1 });
      marks.dots(points, curve, colour, { hollow: Boolean(dash), size: points.length > 20 ? 6 : 5 + 2 * width });
    }
    const named = points.length <= 12 || picture.labels.some((label, index) => label !== String(points[index]));
    return { x: [points[0] - 0.6, points.at(-1) + 0.6], y: [0, top], yLabel: seen < 0 ? "Share" : "Probability", labels: named ? picture.labels : null };
  },
  histogram(marks, picture, models) {
    const { edges, heights } = picture;
    heights.forEach((height, index) => {
      const gap = (edges[index + 1] - edges[index]) / 20;
      marks.area(...Marks.steps([edges[index] + gap, edges[index + 1] - gap], [height]), inks().grey, 0.38);
    });
    for (const { points, curves: [curve], colour, dash, width } of models) marks.line(points, curve, colour, { dash, width });
    return { x: [edges[0], edges.at(-1)], y: [0, lockedTop(picture, models, Infinity)], yLabel: "Density" };
  },
  scatter(marks, picture, models) {
    const [x, y] = picture.dots;
    marks.dots(x, y, inks().grey, { size: x.length > 100 ? 6 : 8, alpha: 0.6 });
    for (const { points, curves: [mean, sd], colour, dash, width } of models) {
      const [below, above] = [-1, 1].map((sign) => mean.map((each, index) => (each === null ? NaN : each + sign * sd[index])));
      if (!dash) marks.area([...points, ...points.toReversed()], [...below, ...above.toReversed()], colour, 0.12);
      else if (picture.alone) for (const side of [below, above]) marks.line(points, side, colour, { dash: "dotted", width: 1.5 });
      marks.line(points, mean, colour, { dash, width });
    }
    return { x: padded([...picture.points, ...x], 0.02), y: padded([...picture.span, ...y], 0.03), xLabel: picture.x, yLabel: picture.response };
  },
  groups(marks, picture, models) {
    const [x, y] = picture.dots, room = 0.36 / Math.max(models.length, 1);
    // The golden ratio spreads the dots evenly, and alike each time.
    marks.dots(x.map((each, index) => each - 0.38 + 0.34 * ((index * 0.618) % 1)), y, inks().grey, { size: 7, alpha: 0.6 });
    models.forEach(({ points, curves: [mean, sd], colour, dash }, place) => {
      const at = points.map((each) => each + 0.06 + room * (place + 0.5));
      if (!dash || picture.alone) marks.line(at.flatMap((each) => [each, each, NaN]), mean.flatMap((each, index) => [each - sd[index], each + sd[index], NaN]), colour, { dash });
      marks.dots(at, mean, colour, { size: 12, hollow: Boolean(dash) });
    });
    return { x: [-0.55, picture.points.length - 0.45], y: padded([...picture.span, ...y], 0.03), xLabel: picture.x, yLabel: picture.response, labels: picture.labels };
  },
  survival(marks, picture, models) {
    picture.steps.forEach(([times, shares, events], group) => {
      const outline = [[0, ...times.flatMap((each) => [each, each])], [1, 1, ...shares.flatMap((each) => [each, each])].slice(0, -1)];
      marks.line(...outline, inks().grey, { width: 2.5 });
      marks.dots(times.map((each, index) => (events[index] ? NaN : each)), shares, inks().grey, { marker: "cross", width: 1.5 });
      const middle = Math.floor(times.length * (0.5 - 0.1 * (group % 3))), lowest = picture.steps.every((each) => outliving(each, times[middle]) >= outliving(picture.steps[group], times[middle]));
      if (picture.labels.length && times.length) marks.text(times[middle], shares[middle], `${picture.x} = ${picture.labels[group]}`, inks().ink, lowest ? { align: "right", right: -4, up: -30 } : { align: "left", right: 6, up: 8 });
    });
    for (const { points, curves, colour, dash } of models) for (const curve of curves) marks.line(points, curve, colour, { dash, width: 2.5 });
    return { x: [0, picture.points.at(-1)], y: [0, 1.03], yLabel: "Share that survive" };
  },
};

/** Room above the truth, so that most samples keep one axis. A dragged model may leave it. */
function lockedTop(picture, models, most) {
  const data = highest(picture.heights), fitted = highest(models.map((each) => each.fitted ?? []));
  return Math.max(Math.min(1.6 * highest(picture.truth?.curves ?? []), most), 1.06 * data, Math.min(1.06 * fitted, 2 * data)) || 1;
}

/** The fitted models, or those at the dragged value, after the truth. */
function modelsOver(sample, heldBack) {
  const { picture, likelihood } = sample, place = state.show.includes("surface") ? null : draggedIndex(sample);
  const fitted = heldBack ? [] : curvesOn(sample).filter((each) => each.models && (place ?? each.top) !== null);
  return [
    ...fitted.map((each, index) => ({
      points: picture.points, curves: each.models[place ?? each.top], fitted: each.models[each.top]?.[0],
      colour: colourOf(each.methods[0]), methods: each.methods, width: 3 + (fitted.length - 1 - index) * 0.75,
      at: place === null ? null : likelihood.values[place],
    })),
    ...(picture.truth ? [{ ...picture.truth, colour: inks().ink, dash: "dashed", width: 2.5 }] : []),
  ];
}

function legendOf(picture, models) {
  const fitted = models.filter((each) => each.methods), banded = fitted.length && "dots" in picture;
  const at = fitted[0]?.at ?? null;
  return [
    element("span", {}, coloured("dots" in picture ? "●" : picture.kind === "survival" ? "━" : "■", inks().grey), " data"),
    ...(picture.truth ? [element("span", {}, coloured("╍", inks().ink), " truth")] : []),
    ...fitted.map((each) => element("span", {}, coloured("━ ", each.colour), ...namesOf(each.methods))),
    element("small", {}, [
      fitted.length && (at === null ? "as fitted" : `at ${state.estimand} = ${shown(at, 4)}`), banded && "mean ± SD", ...picture.notes,
    ].filter(Boolean).join("; ")),
  ];
}

function resultsTable(sample) {
  const results = methodsOn().filter(({ name }) => name in sample.results).map(({ name }) => [name, sample.results[name]]);
  const has = (field) => results.some(([, each]) => each[field]);
  const columns = [["estimate", "Estimate"], ["se", "SE"], ["interval", `${shown(100 * about.level, 6)}% interval`], ["p_value", "p"]]
    .filter(([field]) => has(field)).slice(0, 3);
  const made = table(["", ...columns.map(([, title]) => title)], results.map(([name, each]) => [namesOf([name]), ...columns.map(([field]) => each[field])]));
  const troubles = Map.groupBy(results.filter(([, each]) => each.status !== "ok"), ([, each]) => [each.status, each.message].filter(Boolean).join(": ").slice(0, 160));
  const tested = has("p_value") && !columns.some(([field]) => field === "p_value") && sample.h0 !== null;
  return [
    made,
    ...(tested ? [element("p", { className: "note" }, `p against ${shown(sample.h0)}: `, ...results.flatMap(([name, each], index) => [index ? ", " : "", coloured(each.p_value, colourOf(name))]))] : []),
    ...[...troubles].map(([text, each]) => element("p", { className: "trouble" }, `${each.map(([name]) => name).join(", ")}: ${text}`)),
  ];
}

function drawSample(sample) {
  const panel = $("#sample"), { picture } = sample;
  panel.querySelector("h2").textContent = state.data ? "Our data" : `Sample ${thousands(state.sample)}`;
  sayAbsent(panel, sample.beyond ?? (picture ? "" : "These data have no column that can be drawn."));
  panel.querySelector(".results").replaceChildren(...(sample.beyond ? [] : resultsTable(sample)));
  panel.querySelector(".legend").replaceChildren();
  if (!picture) return;
  const marks = new Marks(), models = modelsOver(sample, state.question > 0 && !state.revealed);
  sampleChart.draw(marks, { xLabel: picture.response, ...PAINTERS[picture.kind](marks, picture, models) });
  sampleChart.holder.ariaLabel = `${picture.response} in ${thousands(picture.rows)} rows, as ${picture.kind}`;
  panel.querySelector(".legend").replaceChildren(...legendOf(picture, models));
}
