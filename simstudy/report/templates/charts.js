// What the report's page and the classroom's share: elements, controls, colours and Bokeh figures.
"use strict";

const FONT = "system-ui, sans-serif";
const gaps = (values) => values.map((each) => each ?? NaN);
const evenly = ([low, high], count) => Array.from({ length: count }, (_, index) => low + ((high - low) * index) / (count - 1));

/** JSON that was gzipped, and written in base 64. */
function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Text is only ever appended as text, so nothing that a user wrote is read as markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** `options` are pairs of a value and its text. */
function menu(label, name, options, value, choose) {
  const select = element("select", { name }, ...options.map(([each, text]) => new Option(text, each)));
  select.value = value;
  select.addEventListener("change", () => choose(select.value));
  return element("label", {}, element("span", {}, label), select);
}

/** Replaces controls, and leaves the keyboard where it was. */
function setControls(holder, controls) {
  const focused = holder.contains(document.activeElement) && document.activeElement.name;
  holder.replaceChildren(...controls);
  if (focused) [...holder.querySelectorAll("[name]")].find((each) => each.name === focused)?.focus();
}

function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function inks() {
  return isDark() ? { ink: "#e4e8ec", grey: "#9aa5b1", rule: "#2c343d", paper: "#14181c" }
    : { ink: "#1d2329", grey: "#59626d", rule: "#e8ebee", paper: "#ffffff" };
}

/** On a dark page each colour is mixed with white, as the style sheet does. */
function methodColour(method) {
  const parts = method.colour.match(/\w\w/g).map((each) => parseInt(each, 16));
  return `rgb(${parts.map((each) => Math.round(isDark() ? 0.7 * each + 0.3 * 255 : each))})`;
}

function padded(values, margin) {
  const known = values.filter(Number.isFinite);
  const low = known.reduce((a, b) => Math.min(a, b), Infinity), high = known.reduce((a, b) => Math.max(a, b), -Infinity);
  const room = (high - low) * margin || Math.abs(high) / 10 || 1;
  return known.length ? [low - room, high + room] : [0, 1];
}

/** Bokeh would read $$ in a plain string as TeX. */
function plainText(text) {
  return new Bokeh.Models.PlainText({ text });
}

function newFigure(across, upward, height) {
  const { ink, grey, rule } = inks();
  const figure = Bokeh.Plotting.figure({
    x_range: across, y_range: upward, height, sizing_mode: "stretch_width", tools: [], toolbar_location: null,
    background_fill_alpha: 0, border_fill_alpha: 0, outline_line_color: null, min_border_right: 10,
  });
  for (const axis of [...figure.xaxes, ...figure.yaxes]) {
    axis.setv({
      axis_line_color: grey, major_tick_line_color: grey, minor_tick_line_color: null, major_tick_in: 0,
      major_label_text_color: ink, major_label_text_font_size: "12px", major_label_policy: new Bokeh.NoOverlap(),
      major_label_text_font: FONT, axis_label_text_font: FONT, axis_label_text_color: ink, axis_label_text_font_style: "normal",
    });
  }
  figure.xgrid.visible = false;
  figure.ygrid.grid_line_color = rule;
  return figure;
}

function addRule(figure, dimension, location, style = {}) {
  figure.add_layout(new Bokeh.Span({ dimension, location, line_color: inks().grey, level: "underlay", ...style }));
}

const drawn = new Map();

/** Fills a holder with panels, each a title and a figure. One drawing waits for the last, and frees it. */
function drawPanels(holder, panels) {
  const earlier = drawn.get(holder);
  holder.ariaBusy = "true";
  const drawing = (async () => {
    for (const view of (await earlier) ?? []) view.model.document?.clear();
    if (earlier && drawn.get(holder) !== drawing) return [];
    const cells = panels.map(() => element("div"));
    holder.replaceChildren(...panels.map(({ title }, index) => element("div", { className: "panel" }, element("p", {}, title), cells[index])));
    const views = await Promise.all(panels.map(({ figure }, index) => Bokeh.Plotting.show(figure, cells[index])));
    holder.figures = panels.map(({ figure }) => figure);
    if (drawn.get(holder) === drawing) holder.ariaBusy = "false";
    return views;
  })();
  drawn.set(holder, drawing);
}
