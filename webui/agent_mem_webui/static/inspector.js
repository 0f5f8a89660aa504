// Keeps the page current, and sends its forms without leaving it. Pages work without this too.

import { currentRow, focusRow, rowsFromCurrent } from "./keys.js";
import { morph } from "./morph.js";

const POLL_MS = 3000; // Long enough a pause for the daemon to checkpoint its database.
const STALE_MS = 30_000; // Relative times, and the checked-out branch, change with no new revision.
const NOTICE_MS = 15_000;
const OFFLINE = "offline: run agent-mem ui";

const main = document.getElementById("main");
const notice = document.getElementById("notice");
const live = document.getElementById("live");

let shownAt = Date.now();
let changesSent = 0;
let isSending = false;
let noticeTimer;

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function show(page) {
  morph(main, page.getElementById("main"));
  shownAt = Date.now();
}

function announce(...nodes) {
  notice.replaceChildren(...nodes);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => {
    if (!notice.matches(":hover, :focus-within")) notice.replaceChildren();
  }, NOTICE_MS);
}

function complain(message) {
  const toast = Object.assign(document.createElement("div"), { className: "toast", textContent: message });
  toast.setAttribute("role", "alert");
  announce(toast);
}

function setLive(problem) {
  const text = problem ?? "live";
  if (live.textContent !== text) live.textContent = text;
  live.classList.toggle("lost", Boolean(problem));
}

async function refresh() {
  const probe = await fetch("/ui/revision");
  if (!probe.ok) return setLive(OFFLINE);
  const { revision } = await probe.json();
  const isDue = "alwaysChanging" in main.dataset || Date.now() - shownAt > STALE_MS;
  if (revision !== main.dataset.revision || isDue) {
    const sentBefore = changesSent;
    const response = await fetch(location.href);
    const page = parse(await response.text());
    // A passing fault must not wipe the page, but what was forgotten must go.
    if (!response.ok && response.status !== 404) return setLive("not updating");
    if (sentBefore === changesSent && !isSending) show(page);
  }
  setLive(null);
}

async function poll() {
  if (!document.hidden && !isSending) await refresh().catch(() => setLive(OFFLINE));
  setTimeout(poll, POLL_MS);
}

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  const response = await fetch(form.action, { method: "POST", body });
  const html = await response.text();
  const page = parse(html);
  if (!response.ok) return complain(page.getElementById("problem")?.textContent ?? html);
  if (new URL(response.url).pathname !== location.pathname) return location.assign(response.url);
  const heirs = rowsFromCurrent();
  if ("clears" in form.dataset) form.reset();
  show(page);
  announce(...page.getElementById("notice").childNodes);
  if (!currentRow()) focusRow(heirs.find((row) => row.isConnected));
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (isSending) return;
  isSending = true;
  changesSent += 1;
  await send(form, event.submitter).catch(() => complain("The daemon did not answer. Run agent-mem ui."));
  isSending = false;
});

// The second half of a double click would land on the row that has just moved up.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest(".settle")) event.preventDefault();
});

const address = new URL(location.href);
if (address.searchParams.has("notice")) {
  address.searchParams.delete("notice");
  history.replaceState(null, "", address);
  announce(...notice.childNodes);
}
if (main.dataset.revision) poll();
