// Small helpers for the viewer's scripts.

const TOAST_MS = 4000;

/** @param {string} selector @param {ParentNode} within @returns {HTMLElement[]} */
export function all(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter((each) => each instanceof HTMLElement);
}

/** An element that the page is known to have. @param {string} selector */
export function element(selector) {
  return all(selector)[0];
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

let toastTimer = 0;
let isLockedOut = false;

/** @param {string} text */
export function say(text) {
  element("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element("#toast").replaceChildren(), TOAST_MS);
}

/** Fetch HTML from the service. A failure is told to the reader, and gives null.
 * @param {string} url @param {AbortSignal} [signal] */
export async function fetchPiece(url, signal) {
  if (isLockedOut) return null; // a tab that is left open must not go on knocking
  try {
    const response = await fetch(url, { signal, headers: { accept: "text/html" } });
    const template = document.createElement("template");
    template.innerHTML = await response.text();
    if (response.ok) return template.content;
    if (response.status === 401) {
      isLockedOut = true;
      location.reload();
    }
    say((template.content.getElementById("advice") ?? template.content).textContent ?? "");
  } catch {
    if (!signal?.aborted) say("pondpool does not answer. Is it still running?");
  }
  return null;
}
