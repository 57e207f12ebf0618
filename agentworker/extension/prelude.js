// The API that an extension sees; examples/extensions/wilco.d.ts declares it.
// service is the only way out of the interpreter, and takes and gives strings.
(function (service, name) {
  const handlers = [];
  const waiting = [];
  const send = (what, value) => service(what, JSON.stringify(value) ?? "null");

  function fail(thrown) {
    if (!(thrown instanceof Error)) {
      service("fail", typeof thrown === "string" ? thrown : JSON.stringify(thrown) ?? "", "", true);
      return;
    }
    const bug = [TypeError, ReferenceError, SyntaxError, RangeError].some((kind) => thrown instanceof kind);
    service("fail", bug ? String(thrown) : String(thrown.message), String(thrown.stack), !bug);
  }

  function register(what, details, run, adapt) {
    if (typeof run !== "function") throw new TypeError(what + ": it needs a function to run");
    send(what, details);
    handlers.push((event, ctx) => adapt(run, event, ctx));
  }

  async function anyValue(run, event, ctx) {
    const value = await run(event, ctx);
    return { text: typeof value === "string" ? value : JSON.stringify(value ?? undefined) };
  }

  async function onlyText(run, event, ctx) {
    const text = await run(event, ctx);
    if (text != null && typeof text !== "string") throw new TypeError("this hook returns a string, or nothing");
    return { text };
  }

  async function nothing(run, event, ctx) {
    await run(event, ctx);
    return {};
  }

  // These two share strings, so a large file's content is neither copied nor encoded.
  const isTree = (value) => value !== null && typeof value === "object";

  function copy(value) {
    if (!isTree(value)) return value;
    const twin = Array.isArray(value) ? [] : Object.create(null);
    for (const key of Object.keys(value)) twin[key] = copy(value[key]);
    return twin;
  }

  function same(a, b) {
    if (!isTree(a) || !isTree(b)) return a === b;
    const keys = Object.keys(a);
    return Array.isArray(a) === Array.isArray(b) && keys.length === Object.keys(b).length && keys.every((key) => same(a[key], b[key]));
  }

  async function beforeTool(run, event, ctx) {
    const before = copy(event.input);
    const said = (await run(event, ctx)) ?? {};
    const known = isTree(said) && (said === event || Object.keys(said).every((key) => key === "input" || key === "ask"));
    const input = said.input ?? event.input;
    if (!known || !isTree(input) || Array.isArray(input)) {
      throw new TypeError("beforeTool returns nothing, {input} or {ask: reason}, and throws to block");
    }
    const ask = said.ask === true || said.ask === "" ? "It gave no reason." : said.ask || undefined;
    return { input: same(before, input) ? undefined : input, ask };
  }

  async function filterTools(keep, event, ctx) {
    const hide = [];
    for (const tool of event.tools) {
      if (!(await keep(tool, ctx))) hide.push(tool);
    }
    return { hide };
  }

  function on(point, run, options) {
    const adapt = { beforeTool, filterTools, afterRun: nothing, close: nothing }[point] ?? onlyText;
    register("wilco.on", { ...options, point }, run, adapt);
  }

  const wilco = {
    name,
    on,
    tool: (tool) => register("wilco.tool", tool, tool?.run, anyValue),
    command: (command) => register("wilco.command", command, command?.run, anyValue),
    subagent: (agent) => void send("wilco.subagent", agent),
    instructions: (text) => void send("wilco.instructions", text),
    filterTools: (keep) => on("filterTools", keep),
  };

  function call(tool, input = {}) {
    send("ctx.call", { tool, input });
    return new Promise((resolve) => waiting.push(resolve)).then((past) => {
      if (!past.ran) throw new Error(past.text);
      return { ok: !past.isError, text: past.text };
    });
  }

  const context = (facts) => ({
    ...facts,
    call,
    exec: (command, options) =>
      call("Bash", { ...options, command }).then(({ ok, text }) => {
        const exit = ok ? null : /(?:^|\n)\[Exit code (\d+)\](?![^]*\n\[Exit code)/.exec(text);
        const output = exit ? text.slice(0, exit.index) : text === "(no output)" ? "" : text;
        return { ok, output, code: ok ? 0 : exit && Number(exit[1]) };
      }),
    fetch: (url) => call("WebFetch", { url }).then(({ ok, text }) => ({ ok, text: text.replace(/^\[The content of .*\]\n/, "") })),
    notify: (text, level) => void send("ctx.notify", { text, problem: level === "warning" || level === "error" }),
    reload: () => void service("ctx.reload", ""),
    state: {
      get(key) {
        const text = service("ctx.state.get", key);
        return text === "" ? undefined : JSON.parse(text);
      },
      set: (key, value) => void send("ctx.state.set", { key, value }),
    },
  });

  return {
    async setUp(setup, enabled, main, switchedOn) {
      try {
        setup = typeof main === "function" ? main : main?.setup ?? setup;
        enabled = main?.enabled ?? enabled ?? true;
        if (typeof setup !== "function") throw new TypeError("it has no setup; write export function setup(wilco) { … }");
        if (typeof enabled !== "boolean") throw new TypeError("enabled is true or false");
        if (enabled || switchedOn) await setup(wilco);
        service("ready", enabled || switchedOn ? "on" : "off");
      } catch (thrown) {
        fail(thrown);
      }
    },
    async run(handler, event, facts) {
      try {
        send("return", await handlers[handler](JSON.parse(event), context(JSON.parse(facts))));
      } catch (thrown) {
        fail(thrown);
      }
    },
    settle: (index, past) => waiting[index](JSON.parse(past)),
  };
});
