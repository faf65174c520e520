"use strict";
// Pages are complete without this script, but for a large graph's file. It adds readings, copying, filters and news.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// One cursor through all charts on an axis, moved by the pointer or the arrow keys.
for (const rows of all(".rows[data-xs]")) {
  const xs = rows.dataset.xs.split("|").map(Number);
  const clocks = rows.dataset.clocks.split("|");
  const charts = all(".chart", rows);
  let current = null;

  const show = (index) => {
    current = index;
    rows.classList.toggle("reading", index !== null);
    for (const chart of charts) {
      chart.querySelector(".cursor").setAttribute("d", index === null ? "" : `M${xs[index]},0v100`);
      chart.parentNode.querySelector("output").textContent =
        index === null ? "" : `${chart.dataset.readings.split("|")[index]} at ${clocks[index]}`;
    }
  };

  for (const chart of charts) {
    const point = (event) => {
      const box = chart.getBoundingClientRect();
      const distances = xs.map((x) => Math.abs(x - (100 * (event.clientX - box.left)) / box.width));
      show(distances.indexOf(Math.min(...distances)));
    };
    chart.addEventListener("pointermove", point);
    chart.addEventListener("pointerdown", point);
    chart.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show(null));
    chart.addEventListener("blur", () => show(null));
    chart.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
      if (!step || event.altKey || event.metaKey) return;
      event.preventDefault();
      show(Math.max(0, Math.min(xs.length - 1, (current ?? xs.length) + step * (event.shiftKey ? 10 : 1))));
    });
  }
}

for (const button of all("[data-copy]")) {
  const label = button.textContent;
  button.addEventListener("click", async () => {
    const text = button.parentNode.querySelector("pre");
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages served over plain HTTP.
      text.closest("details")?.setAttribute("open", "");
      getSelection().selectAllChildren(text);
      button.textContent = "Selected: copy it now";
    }
    setTimeout(() => (button.textContent = label), 2000);
  });
}

for (const input of all("[data-filter]")) {
  const items = all("[data-keywords]");
  const filter = () => {
    const terms = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const item of items) item.hidden = !terms.every((term) => item.dataset.keywords.includes(term));
    for (const part of all("[data-unfiltered]")) part.hidden = terms.length > 0;
    for (const part of all("[data-no-match]")) part.hidden = items.some((item) => !item.hidden);
  };
  input.addEventListener("input", filter);
  addEventListener("pageshow", filter);
}

// Pointing at an entity fades the ties that are not its own.
const enliven = (diagram) => {
  const single = (name) => {
    for (const tie of all(".tie", diagram)) {
      tie.classList.toggle("faded", name !== null && tie.dataset.cause !== name && tie.dataset.effect !== name);
    }
  };
  for (const box of all(".box", diagram)) {
    for (const type of ["pointerenter", "focus"]) box.addEventListener(type, () => single(box.dataset.name));
    for (const type of ["pointerleave", "blur"]) box.addEventListener(type, () => single(null));
  }
  // A diagram wider than the screen opens on its middle.
  new ResizeObserver(() => (diagram.scrollLeft = (diagram.scrollWidth - diagram.clientWidth) / 2)).observe(diagram);
};
all(".diagram").forEach(enliven);

// A large graph's file holds its entities compressed, so that it is small and opens at once.
const unpack = async () => {
  const opened = document.querySelector("[data-packed] > :target:empty");
  if (!opened) return;
  const group = opened.parentNode;
  const bytes = Uint8Array.from(atob(group.dataset.packed), (letter) => letter.charCodeAt(0));
  const pages = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  opened.innerHTML = pages[[...group.children].indexOf(opened)];
  all(".diagram", opened).forEach(enliven);
};
for (const type of ["pageshow", "hashchange"]) addEventListener(type, unpack);

// A revised answer replaces the page, unless that would take something from under the reader's hands.
for (const notice of all("[data-version]")) {
  const isBusy = () =>
    scrollY > 0 || String(getSelection()) || document.querySelector("main :focus, details[open]") ||
    all("main input").some((input) => input.value);
  const look = async () => {
    if (document.hidden) return;
    const answer = await fetch(notice.dataset.source, { redirect: "manual" }).catch(() => null);
    if (!answer?.ok || (await answer.text()) === notice.dataset.version) return;
    if (isBusy()) notice.hidden = false;
    else location.reload();
  };
  setInterval(look, 5000);
  document.addEventListener("visibilitychange", look);
}

for (const time of all("time")) time.title = new Date(time.dateTime).toString();

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
