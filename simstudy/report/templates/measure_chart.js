// The chart to explore. Its state is the query of the address: estimand, measure, x, panels, hide and at.FACTOR.

const MARKERS = [["circle", "●"], ["square", "■"], ["diamond", "◆"], ["triangle", "▲"], ["inverted_triangle", "▼"], ["plus", "✚"], ["star", "★"], ["hex", "⬢"]];
const MOST_PANELS = 24;

function grouped(scenarios, factors) {
  const groups = new Map();
  for (const scenario of scenarios) {
    const key = factors.map((factor) => String(factor.codes[scenario]).padStart(6)).join();
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(scenario);
  }
  return [...groups.keys()].sort().map((key) => groups.get(key));
}

function settings(factors, scenario) {
  return factors.map((factor) => `${factor.name} = ${factor.levels[factor.codes[scenario]]}`).join(", ");
}

/** What a query asks for, with the default for whatever it leaves out or gets wrong. */
function chartView(data, query) {
  const named = (items, key, ...names) => names.map((name) => items.find((each) => each[key] === name)).find(Boolean);
  const estimand = named(data.estimands, "name", query.get("estimand"), data.opening.estimand);
  const measure = named(estimand.measures, "key", query.get("measure"), data.opening.measure) ?? estimand.measures[0];
  const x = named(data.factors, "name", query.get("x") ?? measure.x);
  const all = [...data.scenarios.keys()];
  // A factor that merely follows the axis tells no panels apart.
  const rest = data.factors.filter((each) => !x || grouped(all, [x, each]).length > x.levels.length);
  const crossable = x && rest.length > 1 && grouped(all, rest).length <= MOST_PANELS;
  const splittable = x ? rest.filter((each) => each.levels.length <= MOST_PANELS) : [];
  const wanted = query.get("panels") ?? (crossable ? "*" : splittable[0]?.name);
  const split = crossable && wanted === "*" ? rest : splittable.filter((each) => each.name === wanted);
  const free = rest.filter((each) => !split.includes(each));
  const held = free.filter((each) => each.levels.includes(query.get(`at.${each.name}`)));
  const offered = Object.keys(measure.methods).map(Number);
  const methods = offered.filter((each) => !query.getAll("hide").includes(data.methods[each].name));
  const scenarios = all.filter((scenario) =>
    held.every((each) => each.levels[each.codes[scenario]] === query.get(`at.${each.name}`)) &&
    methods.some((method) => measure.methods[method].entry[scenario][0]));
  const each = data.factors.filter((factor) => !held.includes(factor));
  const panels = x ? grouped(scenarios, split).map((members) => ({ x, members, title: settings(split, members[0]) }))
    : (each.length ? each : [null]).map((factor) => ({ x: factor, members: scenarios, title: "" }));
  return { estimand, measure, x, crossable, splittable, split, free, offered, methods, scenarios, panels: scenarios.length ? panels : [] };
}

function chartControls(data, view, query, change) {
  const names = (factors) => factors.map((each) => [each.name, each.name]);
  const choice = (label, name, options, value) =>
    options.length > 1 ? [menu(label, name, options, value, (chosen) => change(name, [chosen]))] : [];
  const switches = view.offered.map((index) => {
    const method = data.methods[index];
    const box = element("input", { type: "checkbox", name: `method ${method.name}`, checked: view.methods.includes(index) });
    const others = query.getAll("hide").filter((name) => name !== method.name);
    box.addEventListener("change", () => change("hide", box.checked ? others : [...others, method.name]));
    const marker = element("b", { ariaHidden: "true" }, MARKERS[index % MARKERS.length][1]);
    marker.style.color = methodColour(method);
    return element("label", {}, box, marker, method.name);
  });
  return [
    ...choice("Estimand", "estimand", data.estimands.map((each) => [each.name, each.name || "(the method as a whole)"]), view.estimand.name),
    ...choice("Measure", "measure", view.estimand.measures.map((each) => [each.key, each.label]), view.measure.key),
    ...choice("Axis", "x", [...(data.factors.length > 1 ? [["", "each factor in turn"]] : []), ...names(data.factors)], view.x?.name ?? ""),
    ...choice("Panels", "panels", [["", "one"], ...names(view.splittable), ...(view.crossable ? [["*", "all other factors"]] : [])],
      view.split.length > 1 ? "*" : view.split[0]?.name ?? ""),
    ...(data.factors.length > 1 ? view.free : []).flatMap((each) => choice(each.name, `at.${each.name}`,
      [["", "all"], ...each.levels.map((level) => [level, level])], query.get(`at.${each.name}`) ?? "")),
    element("div", { className: "switches" }, ...switches),
  ];
}

/** The range that all the panels share. A value beyond the measure's span is drawn at its edge. */
function sharedRange(view, means) {
  const { span: [low, high], target, methods } = view.measure;
  const values = view.methods.flatMap((method) => {
    const { value, mcse, exact, bound, curves } = methods[method];
    const ends = (at) => (value[at] === null ? [] : [1, -1].map((sign) => value[at] + sign * (means ? 0 : 1.96 * mcse[at])));
    return view.scenarios.flatMap((at) => [...ends(at), exact[at], bound[at], ...(curves?.[at]?.[1] ?? [])]);
  });
  const inner = (high - low) / 50;
  return padded([target, ...values.filter(Number.isFinite).map((each) => Math.min(Math.max(each, low + inner), high - inner))], 0.06);
}

function levelAxis(data, view, panel, range) {
  const factor = panel.x, place = factor?.scale === "log" ? Math.log : (value) => value;
  const ticks = factor ? factor.at.map(place) : view.methods.map((_, index) => index);
  const texts = factor ? factor.levels : view.methods.map((method) => data.methods[method].name);
  const figure = newFigure(padded(ticks, ticks.length < 3 ? 0.4 : 0.6 / ticks.length), range, view.panels.length > 4 ? 210 : 290);
  const short = texts.map((text) => (text.length > 18 ? `${text.slice(0, 9)}…${text.slice(-8)}` : text));
  figure.xaxis.ticker = new Bokeh.FixedTicker({ ticks });
  figure.xaxis.major_label_overrides = new Map(ticks.map((tick, index) => [tick, plainText(short[index])]));
  if (!factor?.numeric && short.join("  ").length > (view.panels.length > 1 ? 32 : innerWidth / 12)) figure.xaxis.major_label_orientation = 0.6;
  if (factor) figure.xaxis.axis_label = plainText(factor.name + (factor.scale === "log" ? " (log scale)" : ""));
  figure.yaxis.axis_label = plainText(view.measure.label);
  const step = Math.min(...ticks.slice(1).map((tick, index) => tick - ticks[index]));
  return { figure, place, ticks, step };
}

function drawMethod(data, view, panel, { figure, place, ticks, step }, method, [low, high], means) {
  const own = view.measure.methods[method], order = view.methods.indexOf(method), color = methodColour(data.methods[method]);
  const { ink, grey, paper } = inks(), marker = MARKERS[method % MARKERS.length][0];
  const curve = !means && panel.x?.name === data.curved && panel.members.map((at) => own.curves?.[at]).find(Boolean);
  // Methods stand side by side, so that equal values hide nothing. Points on a curve differ in size instead.
  const shift = curve || !panel.x ? 0 : (order - (view.methods.length - 1) / 2) * step * Math.min(0.05, 0.2 / view.methods.length);
  const across = (at) => ticks[panel.x ? panel.x.codes[at] : order] + shift;
  const scenarios = panel.members.filter((at) => own.value[at] !== null), x = scenarios.map(across);
  const of = (values) => scenarios.map((at) => values[at] ?? NaN), edge = (high - low) / 60;
  const levels = grouped(scenarios, panel.x ? [panel.x] : []);
  const line = { x: levels.map(([at]) => across(at)), y: levels.map((each) => each.reduce((sum, at) => sum + own.value[at], 0) / each.length) };
  if (curve) figure.line({ x: curve[0].map(place), y: gaps(curve[1]), color });
  else if (panel.x?.numeric || means) figure.line({ ...line, color, line_width: 1.6 });
  if (means) figure.scatter({ ...line, color, marker, size: 8 });
  else {
    const ends = [-1.96, 1.96].map((z) => scenarios.map((at) => own.value[at] + z * own.mcse[at]));
    figure.scatter({ x, y: of(own.bound), marker: "dash", size: 22, line_width: 4, line_alpha: 0.4, color: grey });
    if (!curve) figure.scatter({ x, y: of(own.exact), marker: "dash", size: 14, color: ink });
    figure.segment({ x0: x, x1: x, y0: ends[0], y1: ends[1], color });
  }
  const source = new Bokeh.ColumnDataSource({
    data: {
      x, y: of(own.value).map((each) => Math.min(Math.max(each, low + edge), high - edge)),
      fill: scenarios.map((at) => (/[fd]/.test(own.entry[at][2]) ? paper : color)),
      place: scenarios.map((at) => [data.methods[method].name, data.scenarios[at].label].filter(Boolean).join(": ")),
      text: scenarios.map((at) => `${own.entry[at][0]} (${own.entry[at][1]})`),
    },
  });
  const size = means ? 4 : curve ? 6 + 5 * (1 - (order + 1) / view.methods.length) : 7;
  const points = figure.scatter({ x: { field: "x" }, y: { field: "y" }, source, marker, size, line_color: color, fill_color: { field: "fill" }, alpha: means ? Math.min(0.45, 4 / Math.sqrt(scenarios.length)) : 1 });
  points.setv({ name: data.methods[method].name, nonselection_glyph: null });
  source.selected.properties.indices.change.connect(() => {
    const at = scenarios[source.selected.indices[0]];
    if (at !== undefined) location.hash = `scenario?${new URLSearchParams({ number: data.scenarios[at].number, estimand: view.estimand.name })}`;
  });
  for (const [, , needed] of view.measure.sizes.filter(([each, at]) => each === method && panel.members.includes(at))) {
    if (means || panel.x?.name !== view.measure.x || panel.x.scale === "rank") continue;
    const at = [place(needed)];
    figure.segment({ x0: at, x1: at, y0: [low], y1: [view.measure.target], color, line_dash: "dotted", line_width: 1.5 });
    figure.text({ x: at, y: [low], text: [String(Math.ceil(needed))], x_offset: 4, y_offset: -4 - 14 * order, text_color: color, text_font: FONT, text_font_size: "13px" });
  }
  return points;
}

function chartCaption(data, view, range, means) {
  const cells = view.methods.flatMap((method) => view.scenarios.map((at) => [view.measure.methods[method], at]));
  const count = (test) => cells.filter(([own, at]) => test(own, at)).length;
  const infinite = count((own, at) => own.entry[at][0].includes("inf"));
  return [
    view.measure.caption,
    means ? "A line joins the means over the other factors, and a small point is one scenario." : "Bars are 95% Monte Carlo intervals.",
    !means && count((own, at) => own.exact[at] !== null) && "Thin curves or dashes are exact values.",
    !means && count((own, at) => own.bound[at] !== null) && "Grey bars are the Cramér-Rao bound.",
    count((own, at) => /[fd]/.test(own.entry[at][2])) && "A hollow point uses finite values only, or a few replicates dominate it.",
    count((own, at) => own.value[at] !== null && (own.value[at] < range[0] || own.value[at] > range[1])) && "Values off the scale are drawn at its edge.",
    !means && view.measure.sizes.length && view.x?.name === view.measure.x && "A dotted line marks the size needed, on a curve that bends between the points.",
    infinite && `Not drawn: ${infinite} infinite.`,
    data.abridged && "This study is so large that the page has its main measures only.",
    view.panels.length ? "Click a point for its scenario." : "There is nothing to draw with these choices.",
  ].filter(Boolean).join(" ");
}

function showChart(data, query, remember) {
  const section = document.getElementById("chart"), view = chartView(data, query);
  const means = view.panels.some(({ x, members }) => grouped(members, x ? [x] : []).length < members.length);
  const range = sharedRange(view, means);
  setControls(section.querySelector(".controls"), chartControls(data, view, query, (name, values) => {
    query.delete(name);
    for (const value of values) query.append(name, value);
    remember(query);
  }));
  const holder = section.querySelector(".panels"), count = view.panels.length;
  const last = view.split.length > 1 && view.split.at(-1).levels.length;
  holder.style.setProperty("--columns", last && last <= 5 ? last : count <= 4 ? count : count % 3 ? 4 : 3);
  drawPanels(holder, view.panels.map((panel) => {
    const axis = levelAxis(data, view, panel, range);
    if (view.measure.target !== null) addRule(axis.figure, "width", view.measure.target, { line_dash: "dashed" });
    const renderers = view.methods.map((method) => drawMethod(data, view, panel, axis, method, range, means));
    axis.figure.add_tools(new Bokeh.HoverTool({ renderers, tooltips: [["", "@place"], ["", "@text"]], limit: 3 }), new Bokeh.TapTool({ renderers }));
    return { title: panel.title, figure: axis.figure };
  }));
  section.querySelector("figcaption").textContent = chartCaption(data, view, range, means);
}
