// The pages that are lists: approvals, threads, workflows, schedules and the audit log.

import { $, empty, field, link, moment, select, status, swap } from "./console-page.js";
import { button, el, when } from "./render.js";

const dotted = (...parts) => parts.filter(Boolean).join(" · ");

export function showCount({ cards, more }) {
  $("count").textContent = (cards?.length ?? 0) + (more ? "+" : "");
  $("count").hidden = !cards;
}

// A card keeps its place when it ends, so that no other slides under the pointer.
export function approvals(page) {
  page.name("Approvals");
  const none = empty("Nothing is waiting", "When a step needs approval in a thread that you can see, it shows here.");
  const shown = new Map();
  page.every(2000, async () => {
    const waiting = await page.get("waiting");
    const cards = new Map((waiting.cards ?? []).map((card) => [card.post.card.id, card]));
    showCount(waiting);
    for (const [id, card] of cards) {
      const old = shown.get(id);
      if (old?.seq === card.seq && !old.ended) continue;
      const node = page.post(card.session, card);
      if (old) swap(old.node, node);
      else page.body.append(el("section", "waiting", el("p", "source", card.title && link(card.session, "", card.title), el("span", "small", card.where)), node));
      shown.set(id, { seq: card.seq, node });
    }
    for (const [id, old] of shown) {
      if (cards.has(id) || old.ended) continue;
      old.ended = true;
      old.node.dataset.state = "ended";
      swap(old.node.querySelector(".buttons"), el("p", "ended", "This is no longer waiting."));
    }
    if (shown.size) none.remove();
    else if (!none.isConnected) page.body.append(none);
  });
}

// paged fills a list from a path, with a button for more. rowsOf turns an answer into elements.
function paged(page, parent, { path, query, rowsOf, nothing }) {
  const list = el("ul", "rows");
  let from = "";
  const more = button("Older", "more", () => page.attempt(load));
  const load = async () => {
    if (more.ariaDisabled === "true") return;
    more.ariaDisabled = "true";
    try {
      let rows = [];
      for (let tries = 0; !rows.length && from !== null && tries < 5; tries++) { // a page may be all withheld
        const answer = await page.get(path, { ...query, from });
        from = answer.next && JSON.stringify(answer.next);
        rows = rowsOf(answer);
      }
      list.append(...rows);
      if (document.activeElement === more) rows[0]?.querySelector("a, summary")?.focus();
    } finally {
      more.ariaDisabled = null;
    }
    more.hidden = from === null;
    more.textContent = list.firstChild ? "Older" : "Nothing so far. Look further back";
    if (more.hidden && !list.firstChild) list.replaceWith(nothing);
  };
  more.hidden = true;
  parent.replaceChildren(list, more);
  return load();
}

function threadRow(t) {
  return link(t.session, "row", el("span", "what", el("strong", "", t.title || "Untitled"), el("span", "small", dotted(t.where, t.by))), t.phase && status(t.phase), el("time", "small", when(t.at)));
}

function threadRows(decorate) {
  const seen = new Set(); // one that changes between two pages is on both
  return (answer) => (answer.threads ?? []).filter((t) => !seen.has(t.session) && seen.add(t.session)).map((t) => el("li", "", threadRow(t), ...decorate(t)));
}

export function threads(page) {
  page.name("Threads");
  const shown = page.me.id === "web:operator"
    ? "The operator sees the web chat's threads. For those in Slack or Discord, type /wilco console there."
    : "Threads that you can see in chat show here, newest first.";
  return paged(page, page.body, { path: "threads", rowsOf: threadRows(() => []), nothing: empty("No threads yet", shown) });
}

export function workflows(page) {
  page.name("Workflows");
  return paged(page, page.body, {
    path: "workflows",
    rowsOf: threadRows((t) => (t.runs ?? []).map((run) => page.post(t.session, run))),
    nothing: empty("No workflows have run", "Start one in chat with /wilco workflows run NAME."),
  });
}

export async function schedules(page) {
  page.name("Schedules");
  const rows = (await page.get("schedules") ?? []).map((s) => el("li", "", el("div", "row",
    el("span", "what", el("span", "plain", s.prompt), el("span", "small", dotted(s.when, s.where, "as " + s.creator, s.id))),
    el("time", "small", s.next ? "Next " + moment(s.next) : "Due"))));
  page.body.append(rows.length ? el("ul", "rows", ...rows) : empty("No schedules", "Make one in chat with /wilco schedule add, or ask in plain words."));
}

const KINDS = { "": "All", decision: "Decisions", vote: "Votes", "refused-press": "Refused presses", settlement: "Settlements", intent: "Intents", result: "Results", policy: "Policy", "refused-alert": "Refused alerts" };

function gist(input) {
  try {
    return Object.values(JSON.parse(input)).filter((value) => typeof value === "string").join("  ") || input;
  } catch {
    return input; // it was cut short
  }
}

function recordRow(r) {
  const kind = r.kind[0].toUpperCase() + r.kind.slice(1).replace("-", " ");
  return el("li", "", el("details", "",
    el("summary", "row",
      el("span", "what", el("span", "clipped", el("strong", "", dotted(kind, r.tool)), " ", el("code", "", gist(r.input) || r.detail)), el("span", "small", dotted(r.where, r.people?.join(", ")))),
      r.outcome && status(r.outcome), el("time", "small", when(r.at))),
    el("div", "opened", el("p", "small", new Date(r.at).toISOString()), r.input && el("pre", "", r.input), r.detail && el("pre", "", r.detail), r.session && link(r.session, "", "Open the thread"))));
}

export function audit(page) {
  page.name("Audit log");
  const input = () => Object.assign(el("input"), { type: "search" });
  const controls = { text: input(), person: input(), tool: input(), kind: select(KINDS) };
  const form = el("form", "filters", field("Words", controls.text), field("Person's id", controls.person), field("Tool", controls.tool), field("Kind", controls.kind), el("button", "primary", "Search"));
  const found = el("div");
  const search = () => paged(page, found, {
    path: "audit",
    query: Object.fromEntries(Object.entries(controls).map(([name, control]) => [name, control.value])),
    rowsOf: (answer) => (answer.records ?? []).map(recordRow),
    nothing: empty("No records match", "Records of threads that you cannot see are left out."),
  });
  form.role = "search";
  form.onsubmit = (event) => {
    event.preventDefault();
    page.attempt(search);
  };
  page.body.append(form, found);
  return search();
}
