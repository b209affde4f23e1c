// A session's transcript: passages load as they come near and are dropped when far, the place
// survives Back, and the end grows while the session does.

import { all, element, fetchPiece, pause } from "./dom.js";

const MOST_PASSAGES = 10;
const NEAR_PIXELS = 1500;
const POLL_MS = 1000;
const QUIET_POLL_MS = 15_000;
const LIVE_FOR_MS = 3_600_000;
const SETTLE_MS = 150;

const transcript = element("#transcript");
const passages = element("#passages");
const [earlier, later, end] = ["#earlier", "#later", "#end"].map(element);
const query = new URLSearchParams(location.search);
const ends = () => [all(".passage")[0], all(".passage").at(-1)];
const topOf = (/** @type {Element} */ each) => each.getBoundingClientRect().top;
let isLoading = false;

/** @param {Record<string, string | undefined>} place */
async function fetchPassage(place) {
  const asked = new URLSearchParams({ id: transcript.dataset.session ?? "" });
  for (const [side, id] of Object.entries(place)) asked.set(side, id ?? "");
  const piece = await fetchPiece(`/parts/passage?${asked}`);
  return piece && all(".passage", piece)[0];
}

/** The first block whose end is below the page's heading. */
function blockInView() {
  const line = parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop);
  return all("[data-message]").find((block) => block.getBoundingClientRect().bottom > line);
}

/** Change the transcript without moving what is on the screen. @param {() => void} change */
function inPlace(change) {
  const block = blockInView();
  const before = block && topOf(block);
  change();
  const [first, last] = ends();
  earlier.hidden = !first?.hasAttribute("data-earlier");
  later.hidden = !last?.hasAttribute("data-later");
  end.hidden = !later.hidden;
  earlier.setAttribute("href", `?${new URLSearchParams({ before: first?.dataset.first ?? "" })}`);
  later.setAttribute("href", `?${new URLSearchParams({ after: last?.dataset.last ?? "" })}`);
  const same = block && document.getElementById(block.id);
  if (same && before !== undefined) scrollBy(0, topOf(same) - before);
  markWords();
}

/** Open what the pressed buttons ask for. @param {ParentNode} within */
function unfold(within) {
  for (const button of all("[data-open][aria-pressed=true]")) {
    for (const fold of all(button.dataset.open ?? "", within)) fold.setAttribute("open", "");
  }
}

async function loadWhatIsNear() {
  const wantsLater = !later.hidden && topOf(later) < innerHeight + NEAR_PIXELS;
  const wantsEarlier = !earlier.hidden && topOf(earlier) > -NEAR_PIXELS;
  if (isLoading || !(wantsLater || wantsEarlier)) return;
  isLoading = true;
  const [first, last] = ends();
  const place = wantsLater ? { after: last?.dataset.last } : { before: first?.dataset.first };
  const passage = await fetchPassage(place);
  isLoading = false;
  if (!passage) return;
  unfold(passage);
  inPlace(() => {
    if (wantsLater) passages.append(passage);
    else passages.prepend(passage);
    const far = wantsLater ? first : last;
    const box = far?.getBoundingClientRect();
    const isFar = box && (box.bottom < -2 * NEAR_PIXELS || box.top > innerHeight + 2 * NEAR_PIXELS);
    if (isFar && passages.childElementCount > MOST_PASSAGES) far?.remove();
  });
  await loadWhatIsNear();
}

/** Read the last passage anew if the session has grown: its calls may have results by now. */
async function followTheEnd() {
  const [, last] = ends();
  if (!last || !(await fetchPassage({ after: last.dataset.last }))) return false;
  const fresh = await fetchPassage({ from: last.dataset.first });
  if (!fresh || !last.isConnected) return false;
  const wasAtEnd = topOf(end) < innerHeight;
  const open = new Set(all("details[open], .focus", last).map((each) => each.id));
  for (const fold of all("details", fresh)) fold.toggleAttribute("open", open.has(fold.id));
  unfold(fresh);
  inPlace(() => last.replaceWith(fresh));
  await loadWhatIsNear();
  if (wasAtEnd) end.scrollIntoView({ block: "nearest" });
  return true;
}

async function watch() {
  let grew = Number(transcript.dataset.ended);
  let isSideStale = false;
  for (;;) {
    await pause(Date.now() - grew < LIVE_FOR_MS ? POLL_MS : QUIET_POLL_MS);
    if (document.hidden || end.hidden || isLoading) continue;
    if (await followTheEnd()) [grew, isSideStale] = [Date.now(), true];
    else if (isSideStale) {
      for (const slot of all("[data-grows]")) slot.dispatchEvent(new Event("stale"));
      isSideStale = false;
    }
  }
}

/** Mark the words that were searched for. @returns {Range[]} */
function markWords() {
  const words = query.getAll("mark").filter(Boolean);
  if (!words.length) return [];
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(escaped.join("|"), "giu");
  const ranges = [];
  const texts = document.createTreeWalker(passages, NodeFilter.SHOW_TEXT);
  for (let text; (text = texts.nextNode()); ) {
    for (const found of (text.nodeValue ?? "").matchAll(pattern)) {
      const range = new Range();
      range.setStart(text, found.index);
      range.setEnd(text, found.index + found[0].length);
      ranges.push(range);
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges.slice(0, 5000)));
  return ranges;
}

/** Put the place in the address, and in the history what it takes to come back to it exactly. */
function remember() {
  const block = blockInView();
  if (!block) return;
  const address = new URLSearchParams(query.getAll("mark").map((word) => ["mark", word]));
  const focus = all(".focus")[0];
  const box = focus?.getBoundingClientRect();
  const at = query.get("at");
  if (at && box && box.bottom > 0 && box.top < innerHeight) address.set("at", at);
  else if (scrollY || !earlier.hidden) address.set("from", block.dataset.message ?? "");
  const open = all("#passages details[open]").map((fold) => fold.id);
  const shown = all("[data-unfold][hidden]").map((button) => button.parentElement?.id);
  const state = { id: block.id, top: topOf(block), open, shown };
  history.replaceState(state, "", address.size ? `?${address}` : location.pathname);
  showPrompt(block);
}

/** Mark, in the outline, the prompt that this block follows. @param {Element} block */
function showPrompt(block) {
  const prompt = all(".said.user").findLast((each) => topOf(each) <= topOf(block));
  for (const link of all("[data-prompt]")) {
    link.ariaCurrent = link.dataset.prompt === prompt?.dataset.message ? "true" : null;
  }
}

async function goToStart() {
  const found = markWords();
  const kept = history.state;
  const focus = all(".focus")[0];
  if (kept) {
    const restore = () => {
      for (const id of kept.open) document.getElementById(id)?.setAttribute("open", "");
      for (const id of kept.shown) {
        for (const button of all(`#${CSS.escape(id)} [data-unfold]:not([hidden])`)) button.click();
      }
      const block = document.getElementById(kept.id);
      if (block) scrollBy(0, topOf(block) - kept.top);
    };
    restore();
    await loadWhatIsNear(); // only then is there room above the block
    restore();
  } else if (focus) {
    const word = found.find((range) => focus.contains(range.startContainer) && isShown(range));
    focus.scrollIntoView();
    const down = word?.getBoundingClientRect().top ?? 0;
    if (down > 0.9 * innerHeight) scrollBy(0, down - innerHeight / 2);
    (all("summary", focus)[0] ?? focus).focus({ preventScroll: true, focusVisible: false });
  } else if (query.has("end") || query.has("before")) scrollTo(0, document.body.scrollHeight);
  await loadWhatIsNear();
}

/** @param {Range} range */
function isShown(range) {
  return range.getBoundingClientRect().height > 0;
}

for (const button of all("[data-open]")) {
  button.addEventListener("click", () => {
    button.ariaPressed = String(button.ariaPressed !== "true");
    inPlace(() => {
      for (const fold of all(button.dataset.open ?? "")) fold.removeAttribute("open");
      unfold(passages);
    });
  });
}

// A prompt that is loaded already needs no new page.
element(".side").addEventListener("click", (event) => {
  const link = /** @type {Element} */ (event.target).closest("[data-prompt]");
  const prompt = document.getElementById(`m-${link?.getAttribute("data-prompt")}`);
  if (!prompt || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  prompt.scrollIntoView();
  prompt.focus({ preventScroll: true });
});

history.scrollRestoration = "manual";
let settling = 0;
function onMove() {
  loadWhatIsNear();
  clearTimeout(settling);
  settling = setTimeout(remember, SETTLE_MS);
}
await goToStart();
addEventListener("scroll", onMove, { passive: true });
addEventListener("toggle", onMove, true);
addEventListener("filled", onMove);
addEventListener("click", remember, true);
watch();
