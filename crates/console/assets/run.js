
// A run's page: applies the patches that the server streams, and resumes after a break.

const RECONNECT_MS = 1500;
const timeline = document.getElementById("timeline");
const expandAll = document.getElementById("expand-all");

function put(id, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const fresh = template.content.firstElementChild;
  localise(fresh);
  const shown = document.getElementById(id);
  const details = fresh.querySelector("details");
  if (details) details.open = shown?.querySelector("details")?.open ?? expandAll.ariaPressed === "true";
  if (!shown) return timeline.append(fresh);
  // Leaving an unchanged element alone keeps what was typed into it.
  if (shown.isEqualNode(fresh)) return;
  const focused = shown.querySelector("summary:focus");
  shown.replaceWith(fresh);
  if (focused) fresh.querySelector("summary")?.focus();
}

function applyPatches(patches) {
  const latest = document.getElementById("latest");
  const { top } = latest.getBoundingClientRect();
  const following = top > 0 && top < innerHeight + 40;
  const hadNoOutcome = document.getElementById("outcome").hidden;
  for (const { id, html, text } of patches) {
    if (html) put(id, html);
    else document.getElementById(id)?.querySelector(".draft")?.append(text);
  }
  const outcome = document.getElementById("outcome");
  if (!following) return;
  if (outcome.hidden) latest.scrollIntoView({ block: "nearest" });
  else if (hadNoOutcome) scrollTo(0, 0);
}

function follow() {
  const status = document.getElementById("connection");
  let after = timeline.dataset.after;
  let source;
  let ended = false;

  function connect() {
    source?.close();
    // A browser allows few connections to a host, so hidden tabs give theirs up.
    if (ended || document.hidden) return;
    source = new EventSource(`${timeline.dataset.live}?after=${after}`);
    source.onopen = () => (status.textContent = "Live");
    source.onmessage = (message) => {
      const update = JSON.parse(message.data);
      applyPatches(update.patches);
      after = message.lastEventId;
      ended = update.ended;
      if (!ended) return;
      source.close();
      status.textContent = "";
    };
    source.onerror = () => {
      // The server answered, but not with a stream: the session may be over.
      if (source.readyState === EventSource.CLOSED) fetchPage().catch(() => {});
      source.close();
      status.textContent = "Reconnecting…";
      setTimeout(connect, RECONNECT_MS);
    };
  }

  document.addEventListener("visibilitychange", connect);
  connect();
}

function toggle(button, apply) {
  button.addEventListener("click", () => {
    const pressed = button.ariaPressed !== "true";
    button.ariaPressed = pressed;
    apply(pressed);
  });
}

if (timeline) {
  toggle(expandAll, (open) => timeline.querySelectorAll("details").forEach((details) => (details.open = open)));
  toggle(document.getElementById("only-problems"), (on) => timeline.classList.toggle("only-problems", on));
  if (timeline.dataset.live) follow();
}
