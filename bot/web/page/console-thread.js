// One session: its live transcript, its thread's changes to files, and its tree of tasks.

import { $, link, status, swap } from "./console-page.js";
import { button, code, el, replacedBy, running, tickClocks } from "./render.js";

class Transcript {
  #page;
  #session;
  #posts = new Map(); // those that a later one replaces
  #calls = new Map();
  #said; // the turn's latest words, which may come both beside a call and as a post
  #steps = el("div");
  #progress = Object.assign(el("div"), { id: "progress" });
  node = el("div", "transcript", this.#steps, this.#progress);

  constructor(page, session) {
    this.#page = page;
    this.#session = session;
    this.#steps.role = "log";
  }

  add(step) {
    if (step.call) return this.#call(step.call);
    if (step.result) return this.#result(step.result);
    if (step.post.answer && this.#said === (this.#said = step.post.answer.markdown)) return;
    const node = this.#page.post(this.#session, step);
    if (step.post.echo) node.prepend(el("p", "small", step.post.echo.from.name));
    if (running(step.post.progress)) return swap(this.#progress.firstChild ?? this.#progress.appendChild(el("div")), node);
    if (step.post.progress) {
      this.#progress.replaceChildren();
      this.#said = undefined;
    }
    const key = replacedBy(step.post);
    if (this.#posts.has(key)) swap(this.#posts.get(key), node);
    else this.#steps.append(node);
    if (key) this.#posts.set(key, node);
  }

  #call({ id, tool, gist, input }) {
    const node = el("details", "call", el("summary", "", el("strong", "", tool), el("code", "clipped", gist), status("pending")), el("pre", "", input));
    this.#calls.set(id, node);
    this.#steps.append(node);
  }

  #result({ id, text, failed, not_run }) {
    const node = this.#calls.get(id);
    this.#calls.delete(id);
    node?.querySelector(".status").replaceWith(status(not_run ? "not-run" : failed ? "error" : "ok"));
    node?.append(el("pre", "", text || "No output."));
  }
}

function tree(tasks, current) {
  return el("ul", "tree", ...tasks.map((task) => {
    const number = task.session.split("/").slice(1).join(".");
    const words = [el("span", "what", el("span", "clipped", task.title), el("span", "small", `#${number} ${task.kind}`)), status(task.status)];
    const row = ["queued", "cancelled"].includes(task.status) ? el("div", "row", ...words) : link(task.session, "row", ...words);
    if (task.session === current) row.ariaCurrent = "page";
    return el("li", "", row, task.tasks && tree(task.tasks, current));
  }));
}

export function thread(page, session) {
  page.name("Thread");
  const [root, ...numbers] = session.split("/");
  const transcript = new Transcript(page, session);
  const changes = Object.assign(el("div", "changes"), { hidden: true });
  const tasks = Object.assign(el("aside", "tasks"), { hidden: true, ariaLabel: "Tasks" });
  let after = 0;
  let knownTasks, tasksDue = 0;

  const choose = (chosen) => {
    tabs.forEach((tab, i) => (tab.ariaPressed = i === chosen));
    transcript.node.hidden = chosen !== 0;
    changes.hidden = chosen !== 1;
  };
  const showChanges = () => page.attempt(async () => {
    choose(1);
    changes.replaceChildren(el("p", "small", "Working out the changes…"));
    const { text, patch } = await page.get("diff", { session, after: numbers.length ? 0 : after }, {});
    changes.replaceChildren(el("p", "", text), patch ? code(patch, "diff") : "");
  });
  const tabs = [button("Transcript", "", () => choose(0)), button("Changes", "", showChanges)];
  choose(0);
  page.body.classList.add("thread");
  page.body.append(el("div", "tabs", ...tabs, numbers.length && link(root, "", "Back to the thread")), tasks, transcript.node, changes);

  // A grandchild's change shows in no log that is read here, so a tree with live tasks is asked for again.
  async function loadTasks() {
    const all = await page.get("tasks", { session }) ?? [];
    tasksDue = all.some((task) => ["queued", "running"].includes(task.status)) ? Date.now() + 5000 : Infinity;
    if (knownTasks === (knownTasks = JSON.stringify(all))) return;
    const focused = tasks.contains(document.activeElement) && document.activeElement.hash;
    tasks.hidden = !all.length;
    tasks.replaceChildren(el("h2", "", "Tasks"), tree(all, session));
    [...tasks.querySelectorAll("a")].find((a) => a.hash === focused)?.focus();
  }

  page.every(1000, async () => {
    for (let more = true; more;) {
      const stretch = await page.get("transcript", { session, after });
      const { scrollHeight, scrollTop, clientHeight } = $("scroll");
      ({ after, more } = stretch);
      page.name((numbers.length ? `Task #${numbers.join(".")} of ` : "") + (stretch.thread.title || "Untitled"), stretch.thread.where);
      for (const step of stretch.steps ?? []) transcript.add(step);
      tickClocks();
      if (stretch.tasks) tasksDue = 0;
      if (stretch.steps && changes.hidden && scrollHeight - scrollTop - clientHeight < 60) $("scroll").scrollTo(0, $("scroll").scrollHeight);
    }
    if (Date.now() >= tasksDue) await loadTasks();
  });
}
