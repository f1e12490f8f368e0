// The sliders, menus and switches, and the card of a question. They are made once, and then follow the state.

const followers = [];
let lastSlider = about.controls.find((each) => each.kind === "slider" && each.levels.length > 1) ?? about.controls.find((each) => each.kind === "slider");

function setValue(control, value, options) {
  if (control.kind === "slider") lastSlider = control;
  change({ settings: source.nearest({ ...state.settings, [control.name]: value }) }, options);
}

function textBox(control) {
  const box = element("input", { type: "text", name: `value ${control.name}`, ariaLabel: control.name, spellcheck: false, readOnly: Boolean(about.export) });
  const text = (value) => [value].flat().join(", ");
  box.style.width = `${Math.min(Math.max(...control.stops.map((each) => text(each).length), 2), 20) + 1.2}ch`;
  box.addEventListener("change", () => {
    const value = readSetting(control, box.value);
    box.blur();
    if (value !== undefined) return setValue(control, value);
    say(`${control.name} must be ${control.kind === "vector" ? "numbers with commas between them" : "a number, such as 0.25"}.`);
    box.value = text(state.settings[control.name]);
  });
  followers.push(() => document.activeElement !== box && (box.value = text(state.settings[control.name])));
  return box;
}

function slider(control) {
  const range = element("input", { type: "range", name: control.name, ariaLabel: control.name, min: 0, max: control.stops.length - 1 });
  range.addEventListener("input", () => setValue(control, control.stops[range.value], { passing: true }));
  range.addEventListener("change", () => change({}));
  // After a drag the arrow keys are the presenter's again.
  range.addEventListener("pointerup", () => setTimeout(() => range.blur()));
  followers.push(() => {
    range.value = nearestIndex(control.stops, state.settings[control.name]);
    range.ariaValueText = state.settings[control.name];
  });
  return range;
}

function followingMenu(label, options, current, choose) {
  const made = menu(label, label, options.map((each) => [each, each]), current(), (value) => {
    document.activeElement.blur();
    choose(value);
  });
  made.className = "control";
  followers.push(() => (made.lastChild.value = current()));
  return made;
}

function controlOf(control) {
  const { name, kind, stops } = control, label = element("span", {}, name);
  if (stops.length === 1 && (about.export || kind === "menu")) {
    const value = element("output", { title: about.export ? "Only the live page can change this" : "" });
    followers.push(() => (value.textContent = `= ${[state.settings[name]].flat().join(", ")}`));
    return element("div", { className: "control" }, label, value);
  }
  if (kind === "menu") return followingMenu(name, stops, () => state.settings[name], (value) => setValue(control, value));
  return element("div", { className: `control ${kind}` }, label, textBox(control), ...(kind === "slider" ? [slider(control)] : []));
}

function methodSwitch({ name }) {
  const button = element("button", { name }, name);
  button.addEventListener("click", () => change({ off: about.methods.map((each) => each.name).filter((each) => state.off.includes(each) !== (each === name)) }));
  followers.push(() => {
    button.ariaPressed = !state.off.includes(name);
    button.style.setProperty("--own", colourOf(name));
  });
  return button;
}

function makeControls() {
  $("#controls").append(...about.controls.map(controlOf));
  $("#methods").append(...about.methods.map(methodSwitch));
  if (about.estimands.length > 1) {
    $("nav").prepend(followingMenu("Estimand", about.estimands, () => state.estimand, (estimand) => change({ estimand, axis: null, at: null })));
  }
}

function actionButton(text, action, className = "") {
  const button = element("button", { className }, text);
  button.dataset.do = action;
  return button;
}

const unbroken = (text) => text.replaceAll(" = ", "\u00a0=\u00a0");
let card = "", prediction = null;

/** Until it is revealed, a question covers the results, and its answer is not on the page. */
function showQuestion() {
  const question = openQuestion(), holder = $("#question"), key = `${state.question} ${state.revealed}`;
  holder.hidden = !question;
  $("main").dataset.covered = !question ? "" : !state.revealed ? "likelihood many" : question.data ? "many" : "sample";
  if (!question || key === card) return void (card = key);
  if (!state.revealed || parseInt(card) !== state.question) prediction = null;
  card = key;
  holder.className = state.revealed ? "revealed" : "";
  const choices = question.choices.map((text, index) => element("button", {
    ariaPressed: false,
    onclick() {
      prediction = index;
      choices.forEach((each, at) => (each.ariaPressed = at === index));
    },
  }, text));
  const more = state.question < about.questions.length;
  holder.replaceChildren(
    element("small", {}, `Question ${state.question} of ${about.questions.length}`),
    element("h2", {}, unbroken(question.ask)),
    ...(state.revealed ? [
      element("p", { className: "verdict", hidden: question.correct === null }, `✓ ${question.choices[question.correct]}`),
      element("small", { hidden: prediction === null }, `You said: ${question.choices[prediction]}`),
      element("p", { className: "answer" }, unbroken(question.answer)),
    ] : [element("div", { className: "choices" }, ...choices)]),
    element("p", { className: "buttons" },
      ...(!state.revealed ? [actionButton("Reveal", "reveal", "main")] : more ? [actionButton("Next question", "ask", "main")] : []),
      ...(!state.revealed && more ? [actionButton("Skip", "ask")] : []), actionButton("Close", "dismiss")),
  );
}

function showControls() {
  for (const follow of followers) follow();
  for (const button of document.querySelectorAll("[data-layer]")) {
    const { layer } = button.dataset;
    button.ariaPressed = state.show.includes(layer) || state[layer] > 0;
  }
  for (const button of document.querySelectorAll("[data-do=zoom]")) button.ariaPressed = button.dataset.panel === state.zoom;
  $("#pin").ariaPressed = Boolean(state.pin);
  $("#standardise").ariaPressed = state.z;
  if (state.zoom && !state.question) $("main").dataset.zoom = state.zoom;
  else delete $("main").dataset.zoom;
  showQuestion();
}
