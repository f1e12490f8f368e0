// The page as a whole: its data, its address, its theme and its printing.

/** An address such as #chart?measure=bias names a view and its state. */
function startViews(data) {
  const views = { chart: showChart, scenario: showScenario };
  const queries = { chart: new URLSearchParams(), scenario: new URLSearchParams() };
  const show = (name) => views[name](data, queries[name], (query) => {
    queries[name] = query;
    history.replaceState(null, "", `#${name}?${query}`);
    show(name);
  });
  const showAll = () => Object.keys(views).forEach(show);
  const follow = (draw) => {
    const [, name, query] = location.hash.match(/^#(chart|scenario)\?(.*)/) ?? [];
    if (name) queries[name] = new URLSearchParams(query);
    draw(name);
    // The chart above a scenario has its height only when it is drawn.
    if (name) Promise.all(drawn.values()).then(() => document.getElementById(name).scrollIntoView());
  };
  follow(showAll);
  addEventListener("hashchange", () => follow((name) => name && show(name)));
  addEventListener("click", ({ target }) => target.hash === location.hash && follow(() => {}));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showAll);
  document.getElementById("theme").addEventListener("click", () => {
    document.documentElement.dataset.theme = isDark() ? "light" : "dark";
    showAll();
  });
}

document.querySelectorAll(".sortable table").forEach(makeSortable);
unpack(document.body.dataset.report).then(startViews);

// On paper, folded sentences are unfolded.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details.unfolds:not([open])")];
  for (const each of folded) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of folded) each.open = false;
});
