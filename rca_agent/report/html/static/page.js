"use strict";
// Adds chart readings, copy buttons, filters and live updates. Only a large graph's file cannot do without it.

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
  let shown = items;
  const filter = () => {
    const terms = input.value.toLowerCase().split(/[\s{}=,"]+/).filter(Boolean);
    for (const item of items) item.hidden = !terms.every((term) => item.dataset.keywords.includes(term));
    // The exact name first, then names that have the words, and then those whose series have them.
    const rank = (item) => {
      const name = item.dataset.name.toLowerCase();
      if ([name, name.split("/").pop()].includes(terms.join(" "))) return 0;
      return terms.every((term) => name.includes(term)) ? 1 : 2;
    };
    const order = [0, 1, 2].flatMap((place) => items.filter((item) => rank(item) === place));
    if (order.some((item, index) => item !== shown[index])) for (const item of (shown = order)) item.parentNode.append(item);
    for (const part of all("[data-unfiltered]")) part.hidden = terms.length > 0;
    for (const part of all("[data-no-match]")) part.hidden = items.some((item) => !item.hidden);
  };
  input.addEventListener("input", filter);
  addEventListener("pageshow", filter);
}

// Pointing at an entity fades the connections that are not its own.
const addHighlighting = (diagram) => {
  const highlight = (name) => {
    for (const connection of all(".connection", diagram)) {
      connection.classList.toggle("faded", name !== null && connection.dataset.cause !== name && connection.dataset.effect !== name);
    }
  };
  for (const box of all(".box", diagram)) {
    for (const type of ["pointerenter", "focus"]) box.addEventListener(type, () => highlight(box.dataset.name));
    for (const type of ["pointerleave", "blur"]) box.addEventListener(type, () => highlight(null));
  }
  // A diagram wider than the screen opens on its middle.
  new ResizeObserver(() => (diagram.scrollLeft = (diagram.scrollWidth - diagram.clientWidth) / 2)).observe(diagram);
};
all(".diagram").forEach(addHighlighting);

// A large graph's file holds its entities compressed, so that it is small and opens at once.
const unpack = async () => {
  const opened = document.querySelector("[data-packed] > :target:empty");
  if (!opened) return;
  const group = opened.parentNode;
  const bytes = Uint8Array.from(atob(group.dataset.packed), (letter) => letter.charCodeAt(0));
  const pages = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  opened.innerHTML = pages[[...group.children].indexOf(opened)];
  all(".diagram", opened).forEach(addHighlighting);
};
for (const type of ["pageshow", "hashchange"]) addEventListener(type, unpack);

// The daemon's pages poll for updates, and replace their live parts in place. A new version reloads the whole page,
// unless the reader has scrolled, selected or typed something.
for (const banner of all("[data-follow]")) {
  const served = new Map(all("[data-live]").map((part) => [part, part.innerHTML]));
  const showState = (state) => all("[data-when]", banner).forEach((line) => (line.hidden = line.dataset.when !== state));
  const isBusy = () =>
    scrollY > 0 || String(getSelection()) || document.querySelector("main :focus, details[open]") ||
    all("main input:not([type=hidden])").some((input) => input.value !== input.defaultValue);

  const update = (part, html) => {
    if (html === served.get(part) || (String(getSelection()) && getSelection().containsNode(part, true))) return;
    const focused = part.querySelector("a:focus")?.href;
    served.set(part, (part.innerHTML = html));
    all("a", part).find((link) => link.href === focused)?.focus({ preventScroll: true });
  };

  const poll = async () => {
    const answer = await fetch(banner.dataset.follow, { signal: AbortSignal.timeout(10000) });
    if (answer.redirected) return new URL(answer.url).pathname === "/login" ? showState("signed-out") : location.replace(answer.url);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    const freshBanner = fresh.getElementById("banner");
    if (!freshBanner) return showState("unreachable"); // a proxy answered in its place
    let changed = "version" in banner.dataset && freshBanner.dataset.version !== banner.dataset.version;
    for (const part of served.keys()) {
      const html = fresh.getElementById(part.id)?.innerHTML;
      if (html === undefined) changed = true;
      else update(part, html);
    }
    // An answer on screen is worth more than the error page that a reload would bring.
    const worthIt = answer.status < 500 || served.size > 1;
    if (changed && worthIt && !isBusy()) location.reload();
    else showState(changed && worthIt ? "changed" : null);
  };

  let timer = null;
  const follow = async () => {
    const started = performance.now();
    timer = null;
    if (!document.hidden) await poll().catch(() => showState("unreachable"));
    // A page that is slow to make is asked for less often.
    timer = setTimeout(follow, Math.min(Math.max(2000, 4 * (performance.now() - started)), 8000));
  };
  timer = setTimeout(follow, 1000);
  document.addEventListener("visibilitychange", () => timer !== null && (clearTimeout(timer), follow()));
  for (const link of all("[data-when] a", banner)) {
    link.addEventListener("click", (event) => (event.preventDefault(), location.reload()));
  }
}

addEventListener("pointerover", ({ target }) => {
  if (target instanceof HTMLTimeElement) target.title = new Date(target.dateTime).toString();
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
