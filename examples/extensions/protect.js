// @ts-check
// Keeps the file tools away from secrets, and from whatever else a thread names
// with /wilco protect. A shell command that mentions such a file asks first.

const secrets = [".env", ".env.*", "*.pem", "*.tfvars"];

/** @param {import("./wilco").QuietContext} ctx @returns {string[]} */
const patterns = (ctx) => [...secrets, ...(ctx.state.get("patterns") ?? [])];

/** A pattern may have one *. @param {string} path @param {import("./wilco").QuietContext} ctx */
function isProtected(path, ctx) {
  const name = (path.split("/").filter((part) => part !== "" && part !== ".").pop() ?? "").trim().toLowerCase();
  return patterns(ctx).some((pattern) => {
    const [start, end] = pattern.toLowerCase().split("*");
    return end === undefined ? name === start : name.startsWith(start) && name.slice(start.length).endsWith(end);
  });
}

/** @param {import("./wilco").Wilco} wilco */
export function setup(wilco) {
  wilco.instructions("Never change .env, .pem or .tfvars files. Say what should change, and let a person do it.");

  wilco.on("beforeTool", ({ input }, ctx) => {
    if (isProtected(input.file_path ?? "", ctx)) {
      ctx.notify(`Refused to change ${input.file_path}.`, "warning");
      throw new Error(`${input.file_path} is protected. Ask a person to change it.`);
    }
  }, { tools: ["Edit", "Write", "debug_print"] });

  wilco.on("beforeTool", ({ input }, ctx) => {
    const named = String(input.command).split(/[\s'"<>|;&()=]+/).find((word) => isProtected(word, ctx));
    if (named) return { ask: `The command mentions ${named}, which is protected.` };
  }, { tools: ["Bash"] });

  wilco.command({
    name: "protect",
    description: "List the protected files, or add a pattern for this thread",
    run(args, ctx) {
      if (/[\s/]|\*.*\*/.test(args)) throw new Error("Give one file name, with at most one *, as in: /wilco protect *.lock");
      if (args && !patterns(ctx).includes(args)) ctx.state.set("patterns", [...(ctx.state.get("patterns") ?? []), args]);
      return "Protected: " + patterns(ctx).map((pattern) => "`" + pattern + "`").join(", ");
    },
  });
}
