"use strict";

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, text, number: parseFloat(text.replaceAll("−", "-").replaceAll(",", "").replace("inf", "Infinity")) };
  });
  // Blanks go last, whichever the direction.
  keyed.sort((a, b) => !a.text - !b.text ||
    sign * (isNaN(a.number - b.number) ? a.text.localeCompare(b.text, "en", { numeric: true }) : a.number - b.number));
  table.tBodies[0].append(...keyed.map((each) => each.row));
  table.classList.add("sorted");
}

for (const heading of document.querySelectorAll("#results th, #failures th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(heading));
  heading.append(button);
}

// Every scenario's HTML is in the page, compressed, and is unpacked at the first choice.
const picker = document.getElementById("picker");
const view = document.getElementById("view");
let views;

function unpack() {
  const bytes = Uint8Array.from(atob(view.dataset.views), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

picker.addEventListener("change", async () => {
  views ??= unpack();
  view.innerHTML = (await views)[picker.selectedIndex];
});

// Paper has no folded parts.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const each of folded) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of folded) each.open = false;
});
