// Many samples: a column for each method, with its histogram, its intervals in order, and its measures.

const STACKED = 50; // intervals at a time
const FLOOR = 0.6; // of the histogram, as a share of the chart's height; the intervals are below it
const FEW = 40; // below so many samples a histogram is seen to grow, rather than to change shape
const Z_LABELS = ["−4", "", "−2", "", "0", "", "2", "", "4"];
const manyCharts = [];

const firstStacked = () => Math.floor((state.sample - 1) / STACKED) * STACKED;
const stackHeight = (place) => (FLOOR - 0.03) * (1 - (place + 0.5) / STACKED);
const settingText = (settings, from) => about.controls.filter(({ name }) => String(settings[name]) !== String(from[name]))
  .map(({ name }) => `${name} = ${settings[name]}`).join(", ");

/** The first `count` values in their bins, as densities. Bins are joined until they are about `narrowest` wide. */
function binned(own, count, narrowest) {
  const [values, fine] = state.z ? [own.z, own.z_edges] : [own.estimates, own.edges], width = (fine.at(-1) - fine[0]) / (fine.length - 1);
  const joined = Math.max(Math.min(Math.round(narrowest / width), Math.floor(fine.length / 9)), 1) || 1;
  const edges = fine.length ? Array.from({ length: Math.ceil((fine.length - 1) / joined) + 1 }, (_, index) => fine[index * joined] ?? fine.at(-1) + (index * joined - fine.length + 1) * width) : [];
  const counts = edges.slice(1).map(() => 0);
  const binOf = (value) => (value === null || value < edges[0] || value > edges.at(-1) ? -1 : Math.max(edges.findIndex((edge) => edge >= value) - 1, 0));
  for (const value of values.slice(0, count)) if (binOf(value) >= 0 && counts.length) counts[binOf(value)] += 1;
  return { edges, values, binOf, heights: counts.map((each, index) => each / Math.max(count, FEW) / (edges[index + 1] - edges[index])) };
}

/** The axis is locked: it grows when it must, and shrinks only when asked to. */
function lockedAxis(many, pinned) {
  const [low, high] = extent([...many.span, ...(pinned?.span ?? [])]), slack = (high - low) / 12;
  if (!state.axis || low < state.axis[0] - slack || high > state.axis[1] + slack) {
    const digits = Math.min(Math.max(2 - Math.floor(Math.log10(high - low)), 0), 100);
    state.axis = extent([...padded([low, high], 0.03), ...(state.axis ?? [])]).map((each) => Number(each.toFixed(digits)));
    writeAddressSoon();
  }
  return state.axis;
}

function paintIntervals(marks, own, colour, count, [low, high]) {
  const first = firstStacked(), missed = new Set(own.missed), inside = (value) => Math.min(Math.max(value, low), high);
  const arrowhead = (x, y, side, miss) =>
    marks.dots([x - (side * (high - low)) / 50], [y], miss ? alertInk() : colour, { marker: "triangle", angle: (-side * Math.PI) / 2, size: 9 });
  for (let index = first; index < Math.min(first + STACKED, count); index += 1) {
    const y = stackHeight(index - first), miss = missed.has(index), estimate = own.estimates[index], half = FLOOR / STACKED;
    if (index === state.sample - 1 && !state.data) marks.area([low, high, high, low], [y - half, y - half, y + half, y + half], "#f0c000", 0.4);
    if (own.lower[index] !== null && own.upper[index] !== null) {
      marks.line([inside(own.lower[index]), inside(own.upper[index])], [y, y], miss ? alertInk() : colour, { width: miss ? 3.5 : 2, alpha: miss ? 1 : 0.75 });
      if (own.lower[index] < low) arrowhead(low, y, -1, miss);
      if (own.upper[index] > high) arrowhead(high, y, 1, miss);
    }
    if (estimate !== null) marks.dots([inside(estimate)], [y], miss ? alertInk() : colour, miss ? { marker: "x", size: 15, width: 3 } : { size: 4 });
  }
}

/** `count` runs up to the state's during a draw, and `falling`, from 1 to 0, is how high the last estimate still is. */
function paintMany(many, pinned, count, falling) {
  const names = methodsOn().map((each) => each.name).filter((name) => name in many.methods), { ink, grey } = inks();
  const x = state.z ? [-4.5, 4.5] : lockedAxis(many, pinned), floor = state.z ? 0 : FLOOR, landed = falling ? count - 1 : count;
  const narrowest = ((x[1] - x[0]) * 0.4 * rem()) / (manyCharts[0]?.holder.clientWidth || 200);
  const bins = names.map((name) => binned(many.methods[name], landed, narrowest));
  const kept = names.map((name) => pinned?.methods[name] && binned(pinned.methods[name], Math.min(state.pin.count, pinned.counts.at(-1)), narrowest));
  const whole = names.map((name) => binned(many.methods[name], Math.max(state.count, 100), narrowest));
  const tallest = highest([...bins, ...kept, ...whole].map((each) => each?.heights ?? []), state.z ? [0.42] : []) || 1;
  const scale = (heights) => heights.map((each) => (0.93 * (1 - floor) * each) / tallest);
  names.forEach((name, column) => {
    const marks = new Marks(), colour = colourOf(name), { edges, values, heights, binOf } = bins[column], truth = state.z ? 0 : many.truth;
    if (kept[column]?.heights.length) {
      const outline = Marks.steps(kept[column].edges, scale(kept[column].heights), floor);
      marks.area(...outline, grey, 0.28);
      marks.line(...outline, ink, { width: 1.5 });
    }
    if (heights.length) marks.area(...Marks.steps(edges, scale(heights), floor), colour, pinned ? 0.7 : 0.85);
    if (state.z) marks.line(evenly(x, about.normal.length), scale(about.normal), ink, { width: 2.5 });
    else paintIntervals(marks, many.methods[name], colour, count, x);
    marks.line(x, [floor, floor], grey, { width: 1 });
    if (truth !== null) marks.line([truth, truth], [0, 1], ink, { dash: "dashed", width: 2 });
    const value = values[state.sample - 1] ?? null;
    if (value !== null && !state.data && state.sample <= count) {
      const rest = floor + (scale(heights)[binOf(value)] ?? 0) + 0.015;
      marks.dots([value], [rest + (1 - rest) * falling], falling ? colour : "#f0c000", { marker: "inverted_triangle", size: 14 });
    }
    manyCharts[column].draw(marks, { x, y: [0, 1], ticks: Math.max(4, Math.round(manyCharts[column].holder.clientWidth / rem() / 3.2)), labels: state.z ? Z_LABELS : null });
    manyCharts[column].holder.ariaLabel = `${name}: ${thousands(count)} estimates, and their intervals`;
    manyCharts[column].holder.method = name;
  });
}

function measureRows(many, names, count) {
  const place = many.counts.indexOf(count);
  const cell = (measure, name) => {
    const [value, mcse] = (measure.values[name][place] ?? "").split(" ");
    return element("td", { title: mcse ? `Monte Carlo SE ${mcse}` : "", method: name }, element("span", {}, value || "–"), " ", element("small"));
  };
  return many.measures.filter((measure) => names.some((name) => measure.values[name].some(Boolean))).map((measure) => {
    const row = element("tr", {}, element("th", { scope: "row", title: measure.definition }, measure.label), ...names.map((name) => cell(measure, name)));
    row.dataset.measure = measure.name;
    return row;
  });
}

async function layOutColumns(names, side) {
  while (manyCharts.length < names.length) {
    const holder = element("div", { className: "chart", role: "img" });
    $("#many .columns").append(holder);
    manyCharts.push(new Chart(holder, { bare: true }));
    holder.addEventListener("click", (event) => pickSample(holder.method, ...holder.chart.locate(event)));
  }
  const columns = $("#many .columns");
  for (const old of columns.querySelectorAll(":scope > :not(.chart)")) old.remove();
  const place = (child, row, column) => Object.assign(child.style, { gridRow: row, gridColumn: column }) && child;
  columns.append(place(side, 2, 1), ...names.map((name, index) => place(coloured(name, colourOf(name)), 1, index + 2)));
  manyCharts.forEach((chart, index) => (place(chart.holder, 2, index + 2).hidden = index >= names.length));
  await Promise.all(manyCharts.map((each) => each.made));
}

/** A click brings back the sample of an interval, or in the histogram the one whose estimate is nearest. */
function pickSample(method, x, height) {
  const own = shownNow.many.methods[method], values = (state.z ? own.z : own.estimates).slice(0, Math.min(state.count, source.samples));
  const place = Math.min(Math.max(Math.floor((1 - height / (FLOOR - 0.03)) * STACKED), 0), STACKED - 1);
  const sample = 1 + (state.z || height > FLOOR ? nearestIndex(values.map((each) => each ?? Infinity), x) : firstStacked() + place);
  if (height >= 0 && sample <= state.count) change({ sample, data: null });
}

let lastDrawn = { key: "" };
const settingKey = () => JSON.stringify([state.settings, state.estimand]);

/** New samples of the same setting arrive over a moment, unless the page is asked for something else meanwhile. */
async function arrive(many, pinned, count, key) {
  const from = key === lastDrawn.key ? lastDrawn.count : count;
  lastDrawn = { key, count };
  showExact(...lastExact);
  if (from < count && count === state.count && !document.hidden && !matchMedia("(prefers-reduced-motion: reduce)").matches) {
    const start = performance.now(), length = count - from === 1 ? 260 : 600;
    for (let done = 0; done < 1 && !isDirty(); done = (performance.now() - start) / length) {
      paintMany(many, pinned, count - from === 1 ? count : Math.ceil(from + (count - from) * done ** 2), count - from === 1 ? 1 - done ** 2 : 0);
      await nextFrame();
    }
  }
  paintMany(many, pinned, count, 0);
}

async function drawMany(many, pinned, key) {
  const panel = $("#many"), names = methodsOn().map((each) => each.name).filter((name) => name in many.methods);
  const count = Math.min(state.count, many.counts.at(-1)), first = firstStacked(), last = Math.min(first + STACKED, count);
  panel.querySelector("h2").textContent = count < state.count ? `${thousands(count)} of ${thousands(state.count)}` : `${thousands(count)} sample${count === 1 ? "" : "s"}`;
  Object.assign(panel.querySelector("progress"), { hidden: count === state.count, max: state.count, value: count });
  sayAbsent(panel, names.length ? "" : `No method that is switched on gives ${state.estimand}.`);
  const intervals = names.some((name) => many.methods[name].lower.some((each) => each !== null));
  const side = element("div", { className: "side" }, ...(state.z
    ? [element("span"), element("span", {}, "(estimate − truth)/SE\n\nThe curve is the standard normal.")]
    : [
      element("span", {}, many.label.replaceAll("_", "_\u200b"), pinned ? `\n\nGrey: ${settingText(state.pin.settings, state.settings) || "pinned"}` : ""),
      element("span", {}, `${intervals ? "Intervals" : "Samples"}\n${thousands(first + 1)}${last > first + 1 ? `–${thousands(last)}` : ""}`, ...(intervals && many.truth !== null ? ["\n\n", element("b", {}, "✕ misses")] : [])),
    ]));
  panel.querySelector(".measures").replaceChildren(...measureRows(many, names, count));
  await layOutColumns(names, side);
  await arrive(many, pinned, count, key);
}

let lastExact = [];

/** The `exact` values are those of the setting `key`, and are shown only beside its measures. */
function showExact(key, exact) {
  lastExact = [key, exact];
  const { values = {}, bounds = {} } = key === settingKey() && key === lastDrawn.key ? exact : {};
  const cells = [...document.querySelectorAll(".measures td")], least = Object.entries(bounds).filter(([name]) => !state.off.includes(name));
  for (const cell of cells) {
    const text = values[cell.parentElement.dataset.measure]?.[cell.method];
    cell.lastChild.textContent = text ? `(${text})` : "";
  }
  const alike = new Set(least.map(([, text]) => text)).size === 1;
  $("#many .note").textContent = [
    cells.some((cell) => cell.lastChild.textContent) && "(Exact values.)",
    least.length && `Cramér-Rao bound on the SE: ${alike ? least[0][1] : least.map((each) => each.join(" ")).join(", ")}.`,
  ].filter(Boolean).join(" ") || "\u00a0";
}
