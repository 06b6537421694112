// What every page does: local times, form checks, copying, and keeping lists fresh.

const REFRESH_MS = 4000;
const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const timeFormats = {
  clock: new Intl.DateTimeFormat(undefined, clock),
  moment: new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric", ...clock }),
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" }),
};

/** Moves the times under `root` to the reader's zone. */
function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    if (Number.isNaN(date.getTime())) continue;
    time.title = timeFormats.full.format(date);
    if (time.dataset.show) time.textContent = timeFormats[time.dataset.show].format(date);
  }
}

/** Unlike a cookie, this secret is hidden from the host's other ports. The server wants it with every change. */
function proof() {
  localStorage.proof ??= crypto.getRandomValues(new Uint32Array(6)).join("-");
  return localStorage.proof;
}

/** Fetches this page again, or goes to the sign-in page if the session is over. */
async function fetchPage() {
  const response = await fetch(location.href);
  if (response.redirected) location.assign(response.url);
  return response;
}

async function refresh() {
  const response = await fetchPage();
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const selection = getSelection();
  for (const region of document.querySelectorAll("[data-refresh]")) {
    const fresh = page.getElementById(region.id);
    const selected = !selection.isCollapsed && region.contains(selection.anchorNode);
    if (!fresh || selected || region.matches(":active, :has(:focus-visible)")) continue;
    localise(fresh);
    if (!fresh.isEqualNode(region)) region.replaceWith(fresh);
  }
}

async function keepFresh() {
  // If the server is away, the next turn tries again.
  if (!document.hidden) await refresh().catch(() => {});
  setTimeout(keepFresh, REFRESH_MS);
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("formdata", (event) => {
  if (event.target.method === "post") event.formData.set("proof", proof());
}, true);

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(target.dataset.copy);
  target.textContent = "Copied";
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.select();
});

// Someone who types a schedule for a new task means their own time.
const zone = document.querySelector("form:has([name=launch]) [name='schedule.time_zone']");
if (zone && !zone.value) zone.value = timeFormats.clock.resolvedOptions().timeZone;

// Browsers offer the clipboard only on localhost and over HTTPS.
document.body.classList.toggle("no-clipboard", !navigator.clipboard);

localise(document);
if (document.querySelector("[data-refresh]")) setTimeout(keepFresh, REFRESH_MS);
