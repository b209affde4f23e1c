// What every page shares: keys, copying, pieces that load later, and search as you type.
// All HTML that is inserted here was rendered, and escaped, by the server.

import { all, element, fetchPiece, pause, say } from "./dom.js";

const LIVE_MS = 2000;
const TYPING_MS = 120;

/** Move the focus to the next or the last stop, starting from what is on the screen.
 * @param {1 | -1} step */
function move(step) {
  const stops = all("[data-stop]").filter((stop) => stop.checkVisibility());
  const top = parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop);
  const box = (/** @type {Element} */ stop) => stop.getBoundingClientRect();
  const at = stops.findIndex((stop) => stop === document.activeElement);
  const isInView = at >= 0 && box(stops[at]).bottom > 0 && box(stops[at]).top < innerHeight;
  const next = isInView ? stops[at + step] : stops.find((stop) => box(stop).bottom > top);
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: box(next).height > innerHeight / 2 ? "start" : "nearest" });
}

addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("input, select")) {
    const goesDown = event.key === "ArrowDown" && target.matches("[type=search]");
    if (event.key !== "Escape" && !goesDown) return;
    target.blur();
    if (goesDown) move(1);
  } else if (event.key === "/") {
    const field = document.querySelector("input[type=search]");
    if (field instanceof HTMLInputElement && field.checkVisibility()) {
      field.focus();
      field.select();
    } else location.assign("/search#q");
  } else if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});

addEventListener("click", async (event) => {
  const button = /** @type {Element} */ (event.target).closest("button");
  if (!button) return;
  const { copy, unfold, more } = button.dataset;
  if (copy !== undefined) {
    try {
      await navigator.clipboard.writeText(copy || button.previousElementSibling?.textContent || "");
      say("Copied");
    } catch {
      say("The browser allows copying only on localhost or over HTTPS");
    }
  } else if (unfold !== undefined) {
    button.previousElementSibling?.classList.remove("long");
    button.hidden = true;
  } else if (more) {
    const piece = await fetchPiece(more);
    if (piece) button.replaceWith(piece);
  }
});

/** Show the results of the form as it stands, and keep them in the address.
 * @param {HTMLFormElement} form */
function searchAsYouType(form) {
  let latest = new AbortController();
  async function search() {
    latest.abort();
    const { signal } = (latest = new AbortController());
    await pause(TYPING_MS);
    if (signal.aborted) return;
    const query = new URLSearchParams();
    for (const [name, value] of new FormData(form)) if (value) query.set(name, String(value));
    const piece = await fetchPiece(`/parts/results?${query}`, signal);
    if (!piece) return;
    element("#results").replaceChildren(piece);
    history.replaceState(null, "", `/search?${query}`);
    document.title = `${query.get("q") ?? "Sessions"} · pondpool`;
  }
  form.addEventListener("input", search);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await search();
    all("#results [data-stop]")[0]?.focus();
  });
  const field = /** @type {HTMLInputElement} */ (element("[name=q]"));
  if (location.hash === "#q") field.focus();
}

/** Turn the home page into the search page around its field, so that no keystroke is lost.
 * @param {HTMLElement} field */
function leadToSearch(field) {
  async function lead(/** @type {Event} */ event) {
    if (event instanceof InputEvent && event.isComposing) return; // moving the field would end it
    for (const kind of ["input", "compositionend"]) field.removeEventListener(kind, lead);
    const page = await fetchPiece("/search");
    const main = page?.querySelector("main");
    const slot = main?.querySelector("[name=q]");
    if (!main || !slot) return;
    history.pushState(null, "", "/search");
    addEventListener("popstate", () => location.reload());
    main.querySelector("#results")?.replaceChildren();
    slot.replaceWith(field);
    element("main").replaceWith(main);
    field.focus();
    foldOnPhones();
    searchAsYouType(/** @type {HTMLFormElement} */ (element("#search")));
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
  for (const kind of ["input", "compositionend"]) field.addEventListener(kind, lead);
}

/** Fetch the page again and again, and swap this part of it, until the server says it is done.
 * @param {HTMLElement} part */
async function keepLive(part) {
  while (part.isConnected && "live" in part.dataset) {
    await pause(LIVE_MS);
    if (document.hidden || !getSelection()?.isCollapsed) continue;
    const fresh = (await fetchPiece(location.href))?.getElementById(part.id);
    if (!fresh || fresh.isEqualNode(part)) continue;
    part.replaceWith(fresh);
    part = fresh;
  }
}

function foldOnPhones() {
  if (!matchMedia("(max-width: 56rem)").matches) return;
  for (const fold of all("[data-wide]")) fold.removeAttribute("open");
}

foldOnPhones();
all("[data-live]").forEach(keepLive);
all("[data-leads]").forEach(leadToSearch);
for (const form of all("#search")) searchAsYouType(/** @type {HTMLFormElement} */ (form));
for (const slot of all("[data-load]")) {
  const load = async () => {
    const piece = await fetchPiece(slot.dataset.load ?? "");
    if (piece) slot.replaceChildren(piece);
    slot.dispatchEvent(new Event("filled", { bubbles: true }));
  };
  slot.addEventListener("stale", load);
  load();
}
