// What the console's pages share. All text goes in as text.

import { call, pause, Refusal } from "./api.js";
import { download, el, render } from "./render.js";

export const $ = (id) => document.getElementById(id);

export const link = (session, className, ...children) => Object.assign(el("a", className, ...children), { href: "#/thread/" + session });

export function status(word) {
  const node = el("span", "status", word);
  node.dataset.state = word;
  return node;
}

export const empty = (heading, text) => el("div", "empty", el("h2", "", heading), el("p", "", text));

export const moment = (at) => new Date(at).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export function field(label, control) {
  return el("label", "field", el("span", "small", label), control);
}

export function select(options) {
  return el("select", "", ...Object.entries(options).map(([value, text]) => new Option(text, value)));
}

// swap replaces an element without dropping the keyboard's place, and never onto a button.
export function swap(old, fresh) {
  const focused = old.contains(document.activeElement);
  old.replaceWith(fresh);
  if (focused) Object.assign(fresh, { tabIndex: -1 }).focus({ preventScroll: true });
}

function complain(text) {
  $("error").textContent = text ?? "";
  $("error").hidden = !text;
}

// Page is one visit to one page. Whatever it has under way ends when it closes.
export class Page {
  #life = new AbortController();
  body = el("div", "page");

  constructor(me) {
    this.me = me;
    complain();
    $("unsure").hidden = true;
    $("scroll").replaceChildren(this.body);
  }

  close() {
    this.#life.abort();
  }

  name(title, where = "") {
    $("title").textContent = title;
    $("where").textContent = where;
    document.title = `${title} · Wilco`;
  }

  async get(path, query = {}, body = undefined) {
    const signal = AbortSignal.any([this.#life.signal, AbortSignal.timeout(90_000)]);
    const response = await call(`console/${path}?${new URLSearchParams(query)}`, body, signal);
    const answer = await response.json();
    this.#life.signal.throwIfAborted();
    if (response.headers.has("Wilco-Unsure")) $("unsure").hidden = false;
    return answer;
  }

  // attempt shows what goes wrong, and gives it.
  async attempt(work) {
    try {
      await work(this);
    } catch (error) {
      if (!this.#life.signal.aborted) complain(error.message);
      return error;
    }
  }

  // every repeats work while the tab is in view. A refusal ends it, and takes away what was shown.
  async every(ms, work) {
    for (let failure; !this.#life.signal.aborted; await pause(ms)) {
      if (document.hidden) continue;
      const failed = failure;
      failure = await this.attempt(work);
      if (failure instanceof Refusal) return this.body.replaceChildren();
      if (failed && !failure) complain();
    }
  }

  // post shows a step's post, whose buttons press as this person.
  post(session, step) {
    return render(step, {
      press: (press) => this.attempt(async () => {
        complain();
        const reply = await this.get("press", {}, { session, seq: step.seq, press });
        complain(reply.text);
      }),
      download: (file) => this.attempt(() => download(`console/file?${new URLSearchParams({ session, seq: step.seq })}`, file.name)),
    });
  }
}
