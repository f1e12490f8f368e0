// A Bokeh figure that is made once, and then only given new marks: that is what keeps a slider quick.

const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);
const alertInk = () => (isDark() ? "#ff8f85" : "#b3261e");
const extent = (values) => [Math.min(...values), Math.max(...values)];
const DASHES = { dashed: [9, 5], dotted: [3, 4] };
const shown = (value, digits = 3) => String(Number(value.toPrecision(digits))).replace("-", "−");

/** For each kind of mark: Bokeh's glyph, and the default of each property that a mark may set. */
const GLYPHS = {
  area: ["patches", { xs: [], ys: [], fill_color: "", fill_alpha: 0.2 }, { line_color: null }],
  line: ["multi_line", { xs: [], ys: [], line_color: "", line_width: 3, line_alpha: 1, line_dash: [] }, { line_join: "round" }],
  dot: ["scatter", { x: 0, y: 0, marker: "circle", size: 9, fill_color: "", line_color: "", fill_alpha: 1, line_width: 1, angle: 0 }, {}],
  text: ["text", { x: 0, y: 0, text: "", text_color: "", text_align: "center", y_offset: 0, x_offset: 0 }, { text_font: FONT, text_baseline: "bottom" }],
};

/** What to draw. Sizes are in pixels of a 1280×720 screen. */
class Marks {
  all = { area: [], line: [], dot: [], text: [] };
  scale = Math.max(rem() / 17, 0.8);

  area(xs, ys, fill_color, fill_alpha) {
    this.all.area.push({ xs, ys, fill_color, fill_alpha });
  }

  line(xs, ys, line_color, { width = 3, dash, alpha } = {}) {
    this.all.line.push({ xs: gaps(xs), ys: gaps(ys), line_color, line_width: width * this.scale, line_dash: DASHES[dash], line_alpha: alpha });
  }

  dots(xs, ys, colour, { size = 9, marker, angle, hollow, alpha, width = hollow ? 2 : 0 } = {}) {
    xs.forEach((x, index) => this.all.dot.push({
      x: x ?? NaN, y: ys[index] ?? NaN, marker, angle, size: size * this.scale, line_width: width,
      line_color: colour, fill_color: hollow ? inks().paper : colour, fill_alpha: alpha,
    }));
  }

  text(x, y, text, text_color, { align, right = 0, up = 0 } = {}) {
    this.all.text.push({ x, y, text, text_color, text_align: align, x_offset: right, y_offset: -up });
  }

  /** The outline of a histogram that stands on `floor`. */
  static steps(edges, heights, floor = 0) {
    return [edges.flatMap((each) => [each, each]), [floor, ...heights.flatMap((each) => [floor + each, floor + each]), floor]];
  }
}

class Chart {
  /** Call `made` before drawing. A `bare` chart has no upright axis. */
  constructor(holder, { bare = false } = {}) {
    const figure = (this.figure = newFigure([0, 1], [0, 1], 300));
    figure.setv({ sizing_mode: "stretch_both", min_border_top: 2, min_border_left: 6, min_border_right: bare ? 6 : 12, min_border_bottom: 0 });
    figure.yaxis.visible = figure.ygrid.visible = !bare;
    [this.across, this.upward] = [figure.xaxes[0], figure.yaxes[0]];
    this.ticker = this.across.ticker;
    this.renderers = Object.fromEntries(Object.entries(GLYPHS).map(([kind, [glyph, properties, constant]]) => {
      const names = Object.keys(properties), source = new Bokeh.ColumnDataSource({ data: Object.fromEntries(names.map((name) => [name, []])) });
      return [kind, figure[glyph]({ source, ...constant, ...Object.fromEntries(names.map((name) => [name, { field: name }])) })];
    }));
    holder.replaceChildren(element("div"));
    holder.chart = this;
    this.holder = holder;
    this.made = Bokeh.Plotting.show(figure, holder.firstChild).then((view) => (this.view = view));
  }

  /** `labels` name the whole numbers from `x[0]` up. */
  draw(marks, { x, y, xLabel = "", yLabel = "", labels = null, ticks = 5 }) {
    const { ink, grey, rule } = inks(), size = (share) => `${Math.round(share * rem())}px`;
    for (const [axis, label] of [[this.across, xLabel], [this.upward, yLabel]]) {
      axis.setv({
        axis_line_color: grey, major_tick_line_color: grey, major_label_text_color: ink, axis_label_text_color: ink,
        major_label_text_font_size: size(0.9), axis_label_text_font_size: size(0.95), axis_label_standoff: 4, major_tick_out: 4, major_label_standoff: 3,
      });
      if ((axis.axis_label?.text ?? "") !== label) axis.axis_label = label ? plainText(label) : null;
    }
    if (String(labels) !== this.labels) {
      const named = (labels ?? []).map((text, index) => [Math.ceil(x[0]) + index, plainText(text)]);
      this.across.setv({ ticker: labels ? new Bokeh.FixedTicker({ ticks: named.map(([at]) => at) }) : this.ticker, major_label_overrides: new Map(named) });
      this.labels = String(labels);
    }
    this.ticker.desired_num_ticks = ticks;
    this.upward.ticker.desired_num_ticks = 5;
    this.figure.ygrid.grid_line_color = rule;
    this.renderers.text.glyph.text_font_size = size(0.92);
    this.figure.x_range.setv({ start: x[0], end: x[1] });
    this.figure.y_range.setv({ start: y[0], end: y[1] });
    for (const [kind, [, properties]] of Object.entries(GLYPHS)) {
      this.renderers[kind].data_source.data = Object.fromEntries(
        Object.entries(properties).map(([name, usual]) => [name, marks.all[kind].map((mark) => mark[name] ?? usual)]));
    }
  }

  /** Where a pointer is, in the data's units. */
  locate(event) {
    const box = this.holder.getBoundingClientRect(), { x_scale, y_scale } = this.view.frame;
    return [x_scale.invert(event.clientX - box.left), y_scale.invert(event.clientY - box.top)];
  }
}

/** Shows a panel's chart, or else the words that say why there is none. */
function sayAbsent(panel, text) {
  panel.querySelector(".absent").textContent = text;
  panel.querySelector(".absent").hidden = !text;
  panel.querySelector(".chart, .columns").hidden = Boolean(text);
}

function coloured(text, colour) {
  const made = element("span", { className: "name", title: text }, text);
  made.style.color = colour;
  return made;
}

/** Methods that share a likelihood have one curve, in the first one's colour. */
const namesOf = (methods) => methods.flatMap((name, index) => [index ? ", " : "", coloured(name, colourOf(name))]);

function table(head, rows) {
  const row = (cells, tag) => element("tr", {}, ...cells.map((each, index) => element(index ? tag : "th", {}, ...[each].flat())));
  return element("table", {}, element("thead", {}, row(head, "th")), element("tbody", {}, ...rows.map((each) => row(each, "td"))));
}

/** A panel as a PNG: its charts, its text where the page has it, and the settings beneath. */
function panelImage(panel) {
  const box = panel.getBoundingClientRect(), canvas = element("canvas", { width: 2 * box.width, height: 2 * (box.height + 1.5 * rem()) });
  const pen = canvas.getContext("2d");
  pen.setTransform(2, 0, 0, 2, -2 * box.left, -2 * box.top);
  pen.fillStyle = inks().paper;
  pen.fillRect(box.left, box.top, box.width, canvas.height);
  for (const holder of panel.querySelectorAll(".chart")) {
    const { left, top, width, height } = holder.getBoundingClientRect();
    if (width) pen.drawImage(holder.chart.view.export("png").canvas, left, top, width, height);
  }
  const texts = document.createTreeWalker(panel, NodeFilter.SHOW_TEXT), range = document.createRange();
  pen.textBaseline = "middle";
  [pen.font, pen.fillStyle] = [`${0.85 * rem()}px ${FONT}`, inks().grey];
  pen.fillText(settingText(state.settings, {}), box.left + 0.65 * rem(), box.bottom + 0.5 * rem(), box.width - rem());
  while (texts.nextNode()) {
    const node = texts.currentNode, style = getComputedStyle(node.parentElement);
    if (node.parentElement.closest("button") || style.visibility === "hidden") continue;
    [pen.font, pen.fillStyle] = [`${style.fontWeight} ${style.fontSize} ${style.fontFamily}`, style.color];
    for (const word of node.data.matchAll(/\S+/g)) {
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      const [at] = range.getClientRects();
      if (at) pen.fillText(word[0], at.left, at.top + at.height / 2);
    }
  }
  return new Promise((resolve) => canvas.toBlob(resolve));
}
