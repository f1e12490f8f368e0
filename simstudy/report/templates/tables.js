// Tables that filter and sort. A row's `data-keys` say what it is about, and a row of class "group" names a scenario.

function sortValue(row, column) {
  return parseFloat(row.cells[column].textContent.replaceAll("−", "-").replace(/[,≤>]/g, "").replace("∞", "Infinity"));
}

function makeSortable(table) {
  const body = table.tBodies[0], names = JSON.parse(table.dataset.keys), rows = [];
  let group = null, order = null;
  for (const row of body.rows) {
    if (row.dataset.keys) rows.push({ row, group, keys: JSON.parse(row.dataset.keys) });
    else group = row;
  }
  const wanted = names.map(() => "");

  function arrange() {
    const kept = rows.filter(({ keys }) => wanted.every((level, index) => !level || keys[index] === level));
    if (order) {
      const values = new Map(kept.map((each) => [each, sortValue(each.row, order.column)]));
      // Blanks go last, whichever the direction.
      kept.sort((a, b) => isNaN(values.get(a)) - isNaN(values.get(b)) || order.sign * (values.get(a) - values.get(b)) || 0);
    }
    const heading = (each, index) => (each.group && each.group !== kept[index - 1]?.group ? [each.group.cloneNode(true)] : []);
    body.replaceChildren(...kept.flatMap((each, index) => [...heading(each, index), each.row]));
  }

  for (const heading of [...table.tHead.rows[0].cells].slice(1)) {
    const button = element("button", {}, ...heading.childNodes);
    button.addEventListener("click", () => {
      order = { column: heading.cellIndex, sign: heading.ariaSort === "ascending" ? -1 : 1 };
      for (const other of heading.parentNode.cells) other.ariaSort = null;
      heading.ariaSort = order.sign > 0 ? "ascending" : "descending";
      arrange();
    });
    heading.append(button);
  }
  const filters = names.flatMap((name, index) => {
    const levels = [...new Set(rows.map(({ keys }) => keys[index]))];
    return levels.length < 2 || rows.length < 8 ? [] : menu(name, name, [["", "all"], ...levels.map((each) => [each, each])], "", (level) => {
      wanted[index] = level;
      arrange();
    });
  });
  table.parentNode.before(element("div", { className: "controls" }, ...filters));
}
