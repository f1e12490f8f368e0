// Keeping the panels up with the state. One request is under way at a time, and the latest state wins.

const shownNow = {}; // the answers that the panels show
const drawnFrom = {}; // for each panel, all that its last drawing depended on
let dirty = false, working = false;

const isDirty = () => dirty;
/** A hidden tab gets no frames. */
const nextFrame = () => new Promise((resolve) => [requestAnimationFrame(resolve), setTimeout(resolve, 100)]);

function say(text) {
  Object.assign($("#message"), { textContent: text, hidden: !text });
}

function sayRefusal(error) {
  if (!(error instanceof Refusal)) throw error;
  say(error.message);
}

function request(what, more) {
  return source.ask({ what, settings: state.settings, methods: methodsOn().map((each) => each.name), estimand: state.estimand, ...more });
}

function askSample(searches, data = state.data) {
  return request("sample", { replicate: state.sample, data, at: openQuestion()?.at ?? null, searches });
}

/** Draws a panel unless it already shows this. */
async function redraw(panel, answer, inputs, draw) {
  const key = JSON.stringify([inputs, state.off, state.zoom, isDark(), innerWidth, innerHeight]);
  if (answer === shownNow[panel] && key === drawnFrom[panel]) return;
  [shownNow[panel], drawnFrom[panel]] = [answer, key];
  await draw();
}

/** Whether the part could be shown. If not, its panels fade and the page says why. */
async function attempt(panels, show) {
  const failed = await show().then(() => false, (error) => sayRefusal(error) ?? true);
  for (const panel of panels) $(panel).classList.toggle("stale", failed);
  return !failed;
}

/** An answer that comes back after the state has moved on is still drawn, unless it could not be drawn as is now asked. */
async function asked(ask, draw) {
  const then = { ...state }, answer = await ask();
  if (dirty && ["estimand", "data", "off", "pin", "count", "sample", "show", "grid", "newton"].some((name) => then[name] !== state[name])) return;
  await draw(answer);
}

function showMany() {
  const key = settingKey();
  const ask = async () => [await request("many", { count: state.count }), state.pin && await request("many", state.pin)];
  return asked(ask, async ([many, pinned]) => {
    if (state.count > many.most) {
      Object.assign(state, { count: many.most, sample: Math.min(state.sample, many.most) });
      writeAddressSoon();
    }
    const { count, sample, z, pin, data } = state;
    await redraw("many", many, [count, sample, z, pin, Boolean(data), pinned?.counts, state.axis], () => drawMany(many, pinned, key));
    shownNow.unfinished = many.counts.at(-1) < count || (pinned && pinned.counts.at(-1) < Math.min(pin.count, pinned.most));
  });
}

function showSample() {
  const ask = () => askSample(state.grid > 0 || state.newton > 0 || state.show.includes("surface"));
  return asked(ask, (sample) => {
    const { at, show, grid, newton, question, revealed } = state;
    return redraw("sample", sample, [at, show, grid, newton, question, revealed, state.sample], () => {
      drawSample(sample);
      drawLikelihood(sample);
    });
  });
}

/** During a drag the histogram comes first, and the rest when there is time. */
async function update() {
  say("");
  if (!methodsOn().length) return attempt(["#sample", "#likelihood", "#many"], () => Promise.reject(new Refusal("Switch a method on.")));
  const stepped = shownNow.settings === state.settings; // so that a new sample is seen before its estimate falls
  shownNow.settings = state.settings;
  if (stepped) await attempt(["#sample", "#likelihood"], showSample);
  if (!(await attempt(["#many"], showMany))) return void ["#sample", "#likelihood"].map((each) => $(each).classList.add("stale"));
  await nextFrame();
  performance.clearMarks();
  performance.mark("many");
  if (!stepped && !dirty) await attempt(["#sample", "#likelihood"], showSample);
  if (!stepped && dirty) shownNow.settings = null;
  if (!dirty) await attempt([], async () => showExact(settingKey(), await request("exact")));
  if (shownNow.unfinished) dirty = true;
}

async function refresh() {
  dirty = true;
  showControls();
  if (working) return;
  working = true;
  document.body.ariaBusy = "true";
  try {
    await Promise.all([sampleChart.made, likelihoodChart.made]);
    while (dirty) {
      dirty = false;
      await update();
    }
  } finally {
    working = false;
    document.body.ariaBusy = "false";
  }
}

state = readAddress();
lastAsked = state.question;
makeControls();
listen();
refresh();
