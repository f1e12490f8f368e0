// What the page shows, and the address that holds it.

const about = JSON.parse(document.getElementById("about").textContent);
const $ = (selector) => document.querySelector(selector);
const thousands = (count) => count.toLocaleString("en");
const MOST_METHODS = 4; // that are switched on at first

function openingState() {
  return {
    settings: about.opening,
    off: about.methods.slice(MOST_METHODS).map((each) => each.name),
    estimand: about.estimands[0] ?? "",
    count: 1, // samples drawn
    sample: 1, // the one that is shown
    data: null, // or the class's own columns, as typed
    at: null, // the parameter's value, once it is dragged
    show: [], // layers of the likelihood
    grid: 0, // rounds of the grid search
    newton: 0, // steps of Newton's method
    z: false,
    pin: null, // the settings and count of a histogram that is kept
    axis: null, // of the estimates, which only ever grows
    question: 0, // from 1
    revealed: false,
    zoom: "",
  };
}

let state = openingState();

const methodsOn = () => about.methods.filter((each) => !state.off.includes(each.name));
const colourOf = (name) => methodColour(about.methods.find((each) => each.name === name));
const openQuestion = () => about.questions[state.question - 1];

/** A setting from a text, or undefined if the control cannot take it. */
function readSetting(control, text) {
  if (control.kind === "menu") return control.stops.find((each) => each === text);
  const parts = text.replaceAll("−", "-").split(",").map((each) => (each.trim() ? Number(each) : NaN));
  if (!parts.every(Number.isFinite)) return undefined;
  return control.kind === "vector" ? parts : parts.length === 1 ? parts[0] : undefined;
}

/** Only what differs from the opening state, as in #set.n=100&count=1000&show=log,score. */
function address() {
  const query = new URLSearchParams(), { settings, data, pin, off, ...plain } = state, opening = openingState();
  const add = (prefix, values, usual = {}) => {
    for (const [name, value] of Object.entries(values)) {
      if (String(value) !== String(usual[name])) query.set(prefix + name, value);
    }
  };
  add("set.", settings, about.opening);
  add("", plain, opening);
  add("data.", data ?? {});
  if (String(off) !== String(opening.off)) for (const name of off.length ? off : [""]) query.append("off", name);
  if (pin) {
    query.set("pin", pin.count);
    add("pin.", pin.settings, about.opening);
  }
  return `#${String(query).replaceAll("%2C", ",")}`;
}

/** Whatever in an address makes no sense is left at its opening value. */
function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1)), found = openingState();
  const numbers = (name) => (query.get(name) || "x").split(",").map(Number).filter(Number.isFinite);
  const whole = (name, least, most) => Math.min(Math.max(Math.round(numbers(name)[0] ?? least), least), most);
  const settings = (prefix) => source.nearest(Object.fromEntries(about.controls.map((control) => [
    control.name,
    (query.has(prefix + control.name) ? readSetting(control, query.get(prefix + control.name)) : undefined) ?? about.opening[control.name],
  ])));
  const typed = [...query].filter(([name]) => name.startsWith("data.")).map(([name, text]) => [name.slice(5), text]);
  const count = source.rounded(whole("count", 1, 10000)), axis = numbers("axis");
  return {
    settings: settings("set."),
    off: query.has("off") ? query.getAll("off").filter(Boolean) : found.off,
    estimand: about.estimands.find((each) => each === query.get("estimand")) ?? found.estimand,
    count,
    sample: whole("sample", 1, count),
    data: typed.length ? Object.fromEntries(typed) : null,
    at: numbers("at")[0] ?? null,
    show: LAYERS.filter((each) => query.get("show")?.split(",").includes(each)),
    grid: whole("grid", 0, 9),
    newton: whole("newton", 0, 9),
    z: query.get("z") === "true",
    pin: query.has("pin") ? { settings: settings("pin."), count: source.rounded(whole("pin", 1, 10000)) } : null,
    axis: axis.length === 2 && axis[0] < axis[1] ? axis : null,
    question: whole("question", 0, about.questions.length),
    revealed: query.get("revealed") === "true",
    zoom: ["sample", "likelihood", "many"].find((each) => each === query.get("zoom")) ?? "",
  };
}

let inGesture = false, addressTimer;

/** A whole drag is one step for Back, and is written once it pauses: browsers limit how often that may be. */
function change(changes, { passing = false } = {}) {
  if (!inGesture) {
    flushAddress();
    if (Object.entries(changes).some(([name, value]) => JSON.stringify(state[name]) !== JSON.stringify(value))) {
      history.pushState(null, "", address());
    }
  }
  inGesture = passing;
  Object.assign(state, changes);
  if (passing) writeAddressSoon();
  else history.replaceState(null, "", address());
  refresh();
}

function writeAddressSoon() {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(flushAddress, 300);
}

function flushAddress() {
  clearTimeout(addressTimer);
  if ((location.hash || "#") !== address()) history.replaceState(null, "", address());
}
