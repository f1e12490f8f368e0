// What each button and key does.

const PLAIN = { show: [], grid: 0, newton: 0 };

/** The layers in the order of a lecture. */
async function sequence() {
  document.body.ariaBusy = "true"; // until the change that follows has been drawn
  const [curve] = curvesOn(await askSample(true).catch(() => ({})));
  if (!curve) return [PLAIN];
  const log = (...more) => ({ ...PLAIN, show: ["log", ...more] });
  return [
    PLAIN, log(), log("score"), log("quadratic"), log("quadratic", "interval"),
    ...curve.grid.map((_, index) => ({ ...log(), grid: index + 1 })),
    ...curve.newton.map((_, index) => ({ ...log(), newton: index + 1 })),
    ...(curve.surface.contours ? [{ ...PLAIN, show: ["surface"] }] : []),
  ];
}

async function turnPage(by) {
  const steps = await sequence();
  const place = steps.findIndex((each) => String(each.show) === String(state.show) && each.grid === state.grid && each.newton === state.newton);
  const step = steps[by > 0 ? (place + 1) % steps.length : Math.max(place - 1, 0)];
  change(step.grid || step.newton || step.show.includes("quadratic") ? { ...step, at: null } : step);
}

/** The score and Newton's parabolas belong to the log scale, so they come and go with it. */
async function toggleLayer(layer) {
  const layers = new Set(state.show), changes = {};
  if (layer === "grid" || layer === "newton") {
    const most = Math.max(1, ...(await sequence()).map((each) => each[layer]));
    Object.assign(changes, { grid: 0, newton: 0, [layer]: state[layer] < most ? state[layer] + 1 : 0 });
  } else if (!layers.delete(layer)) layers.add(layer);
  if (layer !== "surface") layers.delete("surface");
  if (changes.newton || (layer === "score" && layers.has("score"))) layers.add("log");
  if (!layers.has("log")) {
    layers.delete("score");
    changes.newton = 0;
  }
  change({ ...changes, show: LAYERS.filter((each) => layers.has(each)) });
}

function download(name, blob) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function fileName(ending) {
  const changed = about.controls.filter((each) => each.kind === "slider").slice(0, 4).map(({ name }) => `${name}${state.settings[name]}`);
  return `${[about.name, ...changed].join("-")}${ending}`;
}

function moveParameter(by) {
  const place = shownNow.sample && (draggedIndex(shownNow.sample) ?? curvesOn(shownNow.sample)[0]?.top);
  if (!Number.isInteger(place)) return;
  const { values } = shownNow.sample.likelihood;
  change({ at: values[place + by] ?? values[place] }, { passing: true });
}

function moveSlider(by) {
  const { stops = [], name } = lastSlider ?? {}, now = state.settings[name];
  const value = by > 0 ? stops.find((each) => each > now) : stops.findLast((each) => each < now);
  if (value !== undefined) setValue(lastSlider, value, { passing: true });
}

const ACTIONS = {
  draw({ count: more }) {
    // The first sample is there before anything is drawn, and 1,000 should not come to 1,001.
    const wanted = Number(more) === 1000 ? (Math.floor(state.count / 1000) + 1) * 1000 : state.count + Number(more);
    const count = source.rounded(Math.min(wanted, shownNow.many?.most ?? 1000));
    if (count === state.count) return say(`The page stops at ${thousands(count)} samples here. For more, save the study and run it.`);
    const follows = Number(more) < 1000 && count <= source.samples;
    change({ count, sample: follows ? count : state.sample, data: null });
  },
  restart: () => change({ count: 1, sample: 1, data: null, axis: null, at: null }),
  step({ by }) {
    const sample = state.data ? state.sample : Math.max(state.sample + Number(by), 1);
    return sample > state.count ? ACTIONS.draw({ count: 1 }) : change({ sample, data: null });
  },
  layer: ({ layer }) => toggleLayer(layer),
  next: () => (state.question && !state.revealed ? ACTIONS.reveal() : turnPage(1)),
  pin: () => change({ pin: state.pin ? null : { settings: state.settings, count: state.count } }),
  standardise: () => change({ z: !state.z }),
  refit() {
    drawnFrom.many = "";
    change({ axis: null });
  },
  zoom: ({ panel }) => change({ zoom: state.zoom === panel ? "" : panel, question: 0, revealed: false }),
  ask() {
    const number = state.question ? (state.question + 1) % (about.questions.length + 1) : (lastAsked % about.questions.length) + 1;
    const question = about.questions[number - 1];
    if (!question) return ACTIONS.dismiss();
    lastAsked = number;
    const { settings, data, at } = question;
    change({ ...openingState(), question: number, settings, data, at, estimand: question.estimand ?? about.estimands[0] });
  },
  reveal: () => change({ revealed: true, count: openQuestion().data ? state.count : Math.max(state.count, 1000) }),
  dismiss: () => change({ question: 0, revealed: false }),
  paste() {
    for (const box of document.querySelectorAll("#pasting textarea")) box.value = state.data?.[box.name] ?? box.value;
    $("#pasting").showModal();
  },
  async use() {
    const data = Object.fromEntries([...document.querySelectorAll("#pasting textarea")].map((box) => [box.name, box.value.trim()]));
    try {
      await askSample(false, data);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return void ($("#pasting .fault").textContent = error.message);
    }
    $("#pasting .fault").textContent = "";
    $("#pasting").close();
    change({ data, at: null });
  },
  save: () => source.ask({ what: "study", settings: state.settings }).then(({ text }) => download(fileName(".yaml"), new Blob([text], { type: "application/yaml" })), sayRefusal),
  image: async ({ panel }) => download(fileName(`-${panel}.png`), await panelImage($(`#${panel}`))),
  theme() {
    document.documentElement.dataset.theme = isDark() ? "light" : "dark";
    refresh();
  },
  help: () => $("#notes").showModal(),
  close: () => $("dialog[open]").close(),
};
let lastAsked = 0;

const KEYS = {
  " ": () => ACTIONS.draw({ count: 1 }),
  1: () => ACTIONS.draw({ count: 1 }),
  2: () => ACTIONS.draw({ count: 10 }),
  3: () => ACTIONS.draw({ count: 1000 }),
  0: ACTIONS.restart,
  ",": () => ACTIONS.step({ by: -1 }),
  ".": () => ACTIONS.step({ by: 1 }),
  arrowleft: () => moveParameter(-1),
  arrowright: () => moveParameter(1),
  arrowup: () => moveSlider(1),
  arrowdown: () => moveSlider(-1),
  n: ACTIONS.next,
  pagedown: ACTIONS.next,
  b: () => turnPage(-1),
  pageup: () => turnPage(-1),
  p: ACTIONS.pin,
  z: ACTIONS.standardise,
  a: ACTIONS.refit,
  s: () => ACTIONS.zoom({ panel: "sample" }),
  l: () => ACTIONS.zoom({ panel: "likelihood" }),
  m: () => ACTIONS.zoom({ panel: "many" }),
  escape: () => change({ zoom: "", question: 0, revealed: false }),
  q: () => about.questions.length && ACTIONS.ask(),
  d: ACTIONS.theme,
  f: () => (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen?.().catch(() => {})),
  "?": ACTIONS.help,
};

function listen() {
  document.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (event.detail) button?.blur(); // or Space would press it again, instead of drawing
    if (button?.dataset.do) ACTIONS[button.dataset.do](button.dataset);
  });
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase(), { target } = event;
    const taken = target.closest("select, [type=text]") || (key === " " && target.closest("button")) || (/^(arrow|page)/.test(key) && target.closest("input"));
    const scrolls = /^( |page|arrowup|arrowdown)/.test(key) && innerWidth < 1000;
    if (!Object.hasOwn(KEYS, key) || taken || scrolls || $("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat || key.startsWith("arrow")) KEYS[key]();
  });
  document.addEventListener("keyup", () => inGesture && change({}));
  const { holder } = likelihoodChart;
  const drag = (event) => {
    const values = shownNow.sample?.likelihood?.values;
    if (!values?.length || state.show.includes("surface") || !holder.hasPointerCapture(event.pointerId)) return;
    change({ at: values[nearestIndex(values, likelihoodChart.locate(event)[0])] }, { passing: true });
  };
  holder.addEventListener("pointerdown", (event) => {
    holder.setPointerCapture(event.pointerId);
    drag(event);
  });
  holder.addEventListener("pointermove", drag);
  holder.addEventListener("lostpointercapture", () => change({}));
  holder.addEventListener("dblclick", () => change({ at: null }));
  addEventListener("popstate", () => {
    clearTimeout(addressTimer);
    [state, inGesture] = [readAddress(), false];
    refresh();
  });
  addEventListener("resize", refresh);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
}
