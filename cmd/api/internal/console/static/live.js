// Keeps the parts of a page that are marked data-live fresh, by reading the page again. The
// attribute's value is the seconds between reads. A part that someone is using is left alone.
"use strict";

const parts = [...document.querySelectorAll("[data-live]")];
const source = document.querySelector("main").dataset.source;
const served = new Map(parts.map((part) => [part.id, part.outerHTML]));
const controls = "a, button, summary";

function inUse(part) {
  const selection = getSelection();
  return part.querySelector("details[open], :is(a, button):active, input:focus") ||
    (!selection.isCollapsed && part.contains(selection.anchorNode));
}

// Focus may only come back to a control that does the very same thing.
function purpose(control) {
  const form = control.form;
  return control.outerHTML + (form ? form.getAttribute("action") + new URLSearchParams(new FormData(form)) : "");
}

function replace(part, fresh) {
  const focused = part.contains(document.activeElement) && purpose(document.activeElement);
  part.replaceWith(fresh);
  if (focused) {
    [...fresh.querySelectorAll(controls)].find((control) => purpose(control) === focused)?.focus({ preventScroll: true });
  }
}

async function refresh() {
  const response = await fetch(source, { signal: AbortSignal.timeout(10000) });
  if (response.redirected) {
    // The sign-in has ended. A form that is being filled in stays: sending it leads to a sign-in that keeps it.
    if (document.querySelector("details[open]")) {
      throw new Error("signed out");
    }
    location.assign(response.url);
    return;
  }
  if (!response.ok) {
    throw new Error(response.statusText);
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  for (const [id, html] of served) {
    const part = document.getElementById(id);
    const fresh = page.getElementById(id);
    // Buttons must go on standing for the version that was read, or a click would approve another.
    if (fresh?.dataset.reading && fresh.dataset.reading !== part.dataset.reading) {
      document.getElementById("changed").hidden = false;
    } else if (fresh && fresh.outerHTML !== html && !inUse(part)) {
      served.set(id, fresh.outerHTML);
      replace(part, fresh);
    }
  }
}

async function keepFresh(seconds) {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, seconds * 1000));
    if (!document.hidden) {
      document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
    }
  }
}

// A reload must not repeat the notice, or the form.
history.replaceState(null, "", source + location.hash);
if (parts.some((part) => part.id !== "alarm")) {
  keepFresh(Math.max(2, ...parts.map((part) => Number(part.dataset.live))));
}
