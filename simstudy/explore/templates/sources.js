// Where the numbers come from: the server, or what an exported page holds. Both answer the same requests.

/** What the page tells its user, as against a fault of its own. */
class Refusal extends Error {}

function liveSource() {
  const known = new Map();
  return {
    nearest: (settings) => settings,
    rounded: (count) => count,
    samples: Infinity,
    async ask(request) {
      const body = JSON.stringify(request);
      if (known.has(body)) return known.get(body);
      const answer = await fetch(location.pathname, { method: "POST", headers: { "Content-Type": "application/json" }, body })
        .then((response) => response.json())
        .catch(() => ({ error: "The server does not answer. Start simstudy explore again, then reload this page." }));
      if (answer.error) throw new Refusal(answer.error);
      if (!answer.counts || answer.counts[0] === Math.min(request.count, answer.most)) known.set(body, answer);
      if (known.size > 40) known.delete(known.keys().next().value);
      return answer;
    },
  };
}

function exportedSource(entries) {
  const keyOf = (settings) => JSON.stringify(about.controls.map((each) => settings[each.name]));
  const packed = new Map(entries.map(([settings, text]) => [keyOf(settings), text])), opened = new Map();
  const { counts, samples } = about.export;
  const sameData = (a, b) => about.columns.every((name) => a[name] === b[name]);
  return {
    /** A question may have a setting of its own, off the grid. */
    nearest: (settings) => (packed.has(keyOf(settings)) ? settings : Object.fromEntries(
      about.controls.map((each) => [each.name, each.stops[nearestIndex(each.stops, settings[each.name])]]))),
    rounded: (count) => counts.find((each) => each >= count) ?? counts.at(-1),
    samples,
    async ask({ what, settings, estimand, replicate, data }) {
      const key = keyOf(settings);
      if (!opened.has(key)) opened.set(key, await unpack(packed.get(key)));
      if (opened.size > 6) opened.delete([...opened.keys()].find((each) => each !== key));
      const all = opened.get(key), own = all.estimands?.[estimand];
      const answer = all.error ? all : {
        many: () => own.many,
        exact: () => own.exact,
        study: () => all.study,
        sample: () => (data
          ? own.own.find((each) => sameData(each.data, data)) ?? { error: "Only the live page can fit these data at this setting." }
          : own.samples[replicate - 1] ?? { beyond: `This copy holds the data of the first ${samples} samples.\nThe live page opens any.` }),
      }[what]();
      if (answer.error) throw new Refusal(answer.error);
      return answer;
    },
  };
}

/** Of a number among numbers, the nearest. Of anything else, its place. */
function nearestIndex(values, wanted) {
  if (typeof wanted !== "number") return Math.max(values.findIndex((each) => String(each) === String(wanted)), 0);
  return values.reduce((best, each, index) => (Math.abs(each - wanted) < Math.abs(values[best] - wanted) ? index : best), 0);
}

const source = about.export ? exportedSource(JSON.parse($("#packed").textContent)) : liveSource();
