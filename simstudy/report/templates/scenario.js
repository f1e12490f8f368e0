// One scenario. Its state is the query of the address: number and estimand.

/** The scenario with a factor at a level, and as many as possible of the other factors as they are. */
function nearestScenario(data, from, factor, level) {
  const alike = (at) => data.factors.filter((each) => each.codes[at] === each.codes[from]).length;
  return [...data.scenarios.keys()].filter((at) => factor.codes[at] === level).reduce((a, b) => (alike(b) > alike(a) ? b : a));
}

/** A figure with a band for each method, all on one axis. `fill` draws in the band that starts at `floor`. */
function bands(data, shape, label, fill) {
  const methods = Object.keys(shape.methods), pitch = methods.length > 3 ? 72 : 110;
  const figure = newFigure(padded(shape.span, 0.02), [0, methods.length], 50 + pitch * methods.length);
  figure.yaxis.visible = figure.ygrid.visible = false;
  figure.xaxis.axis_label = plainText(label + (shape.relative ? " − truth" : ""));
  if (shape.truth !== null) addRule(figure, "height", shape.truth, { line_color: inks().ink });
  methods.forEach((method, index) => {
    const floor = methods.length - 1 - index, text = data.methods[method].name;
    fill(figure, shape.methods[method], floor, 1 - 22 / pitch, methodColour(data.methods[method]));
    figure.text({
      x: [shape.span[0]], y: [floor + 1], text: [text], text_baseline: "top", y_offset: 3, text_font_size: "12px",
      text_font: FONT, text_color: inks().ink, background_fill_color: inks().paper,
    });
  });
  return figure;
}

function histogram(data, shape, label) {
  return bands(data, shape, label, (figure, own, floor, room, color) => {
    const { edges } = own, heights = (values) => values.map((each) => floor + (room * Math.min(each, 1000)) / 1000);
    figure.quad({ left: edges.slice(0, -1), right: edges.slice(1), bottom: floor, top: heights(own.bars), color, fill_alpha: 0.6, line_color: null });
    figure.line({ x: evenly(shape.span, own.normal.length), y: heights(own.normal), color: inks().grey, line_dash: "dashed" });
  });
}

function intervals(data, shape) {
  return bands(data, shape, "Interval", (figure, own, floor, room, color) => {
    const y = own.lower.map((_, index) => floor + (room * (index + 0.5)) / own.lower.length);
    const colours = y.map((_, index) => (index < y.length - own.misses ? color : inks().ink));
    figure.segment({ x0: own.lower, x1: own.upper, y0: y, y1: y, line_color: colours, line_cap: "round" });
  });
}

function scenarioPanels(data, pictures) {
  if (!pictures) return [];
  return [
    ["Estimates", pictures.estimates, (shape) => histogram(data, shape, "Estimate")],
    ["Errors in units of their SE", pictures.standardised, (shape) => histogram(data, shape, "(Estimate − truth)/SE")],
    ["Intervals", pictures.intervals, (shape) => intervals(data, shape)],
  ].filter(([, shape]) => Object.keys(shape.methods).length).map(([title, shape, make]) => ({ title, figure: make(shape) }));
}

function picturesCaption(data, scenario, pictures) {
  if (!scenario.pictures) {
    const count = data.scenarios.filter((each) => each.pictures).length;
    return `The page has pictures for ${count} scenarios, evenly spread, and this is not one. In Python, plot_distribution and plot_zip draw any.`;
  }
  if (!pictures) return "";
  const leftOut = Map.groupBy(Object.entries(pictures.left_out).filter(([, text]) => text), ([, text]) => text);
  const drawn = Math.max(0, ...Object.values(pictures.intervals.methods).map((own) => own.lower.length));
  return [
    pictures.replicates < scenario.replicates && `These are the first ${pictures.replicates.toLocaleString("en")} replicates.`,
    pictures.estimates.truth !== null && "The vertical line is the truth.",
    "A dashed curve is the normal approximation. The histograms leave out far tails.",
    ...[...leftOut].map(([text, methods]) => `They also leave out, for ${methods.map(([each]) => data.methods[each].name).join(", ")}: ${text}.`),
    drawn && `Up to ${drawn} of each method's intervals are drawn, evenly spaced in order of how nearly they miss. The misses are on top, and uncoloured.`,
  ].filter(Boolean).join(" ");
}

function measuresTable(data, estimand, at) {
  const measures = estimand.measures.filter((each) => Object.values(each.methods).some((own) => own.entry[at][0]));
  const methods = [...data.methods.keys()].filter((method) => measures.some((each) => each.methods[method]?.entry[at][0]));
  const marks = new Set();
  const cell = ([text, mcse, mark] = ["", "", ""]) => {
    for (const each of mark) marks.add(each);
    const shown = text.replace("-", "−").replace("inf", "∞");
    return element("td", {}, shown, element("sup", {}, mark), " ", element("small", {}, mcse && `(${mcse})`));
  };
  const head = element("tr", {}, ...["Measure", ...methods.map((each) => data.methods[each].name)].map((name) => element("th", { scope: "col" }, ...name.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]))));
  const rows = measures.map((each) => element("tr", {}, element("th", { scope: "row" }, each.label), ...methods.map((method) => cell(each.methods[method]?.entry[at]))));
  const caption = `${data.scenarios[at].note} Monte Carlo SEs are in parentheses.`;
  return [
    element("figcaption", {}, caption),
    element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows))),
    ...[...marks].map((mark) => element("p", { className: "note" }, element("sup", {}, mark), ` ${data.marks[mark]}`)),
  ];
}

function failureItem(data, scenario, { method, word, count, replicates }) {
  const command = element("code", { className: "command", hidden: !data.simulated });
  const choose = (replicate) => (command.textContent = `simstudy replay . --scenario ${scenario.number} --replicate ${replicate}`);
  const listed = replicates.length < count ? `; the first ${replicates.length.toLocaleString("en")} are listed, and replicates/ has the rest` : "";
  choose(replicates[0]);
  return element("li", {}, element("b", {}, data.methods[method].name), `: ${count.toLocaleString("en")} ${word}${listed}. `,
    menu("Replicate", "replicate", replicates.map((each) => [each, each]), replicates[0], choose), command);
}

function showScenario(data, query, remember) {
  const section = document.getElementById("scenario"), found = data.scenarios.findIndex((each) => String(each.number) === query.get("number"));
  const at = found < 0 ? data.opening.scenario : found, scenario = data.scenarios[at];
  const estimand = [query.get("estimand"), data.opening.estimand].map((name) => data.estimands.find((each) => each.name === name)).find(Boolean);
  const go = (index, name) => remember(new URLSearchParams({ number: data.scenarios[index].number, estimand: name }));
  const estimands = data.estimands.map((each) => [each.name, each.name || "(the method as a whole)"]);
  setControls(section.querySelector(".controls"), [
    ...data.factors.map((factor) => menu(factor.name, `factor ${factor.name}`, [...factor.levels.entries()], factor.codes[at],
      (level) => go(nearestScenario(data, at, factor, Number(level)), estimand.name))),
    ...(estimands.length > 1 ? [menu("Estimand", "estimand", estimands, estimand.name, (name) => go(at, name))] : []),
    element("a", { href: `#scenario?${new URLSearchParams({ number: scenario.number, estimand: estimand.name })}` }, `Scenario ${scenario.number}`),
  ]);
  const pictures = scenario.pictures?.[estimand.name], panels = scenarioPanels(data, pictures);
  section.querySelector(".panels").style.setProperty("--columns", Math.max(panels.length, 2));
  drawPanels(section.querySelector(".panels"), panels);
  section.querySelector(".drawn figcaption").textContent = picturesCaption(data, scenario, pictures);
  section.querySelector(".table").replaceChildren(...measuresTable(data, estimand, at));
  section.querySelector(".failures").hidden = !scenario.failures.length;
  section.querySelector(".failures ul").replaceChildren(...scenario.failures.map((each) => failureItem(data, scenario, each)));
}
