// @ts-check
// Gives the model a tool for recent commits, people /wilco standup, and both a
// subagent that writes release notes.

/** @param {number} days @param {import("./wilco").Context} ctx */
async function commits(days, ctx) {
  // days is a whole number by now. Quote any text that you put into a command.
  const { ok, output } = await ctx.exec(`git log --since=${days}.days --max-count=200 --format='%h %an: %s'`);
  if (!ok) throw new Error(`git log failed: ${output}`);
  return output.split("\n").filter(Boolean);
}

/** @param {import("./wilco").Wilco} wilco */
export function setup(wilco) {
  wilco.tool({
    name: "recent_commits",
    description: "List the commits of the last few days, newest first.",
    schema: {
      type: "object",
      properties: { days: { type: "integer", minimum: 1, maximum: 90 } },
      required: ["days"],
      additionalProperties: false,
    },
    run: async (input, ctx) => (await commits(input.days, ctx)).join("\n") || "There are none.",
  });

  wilco.command({
    name: "standup",
    description: "Show the commits of the last day, or of some days",
    async run(args, ctx) {
      if (!/^([1-9]\d?)?$/.test(args)) throw new Error("Give a number of days, as in: /wilco standup 3");
      const found = await commits(Number(args || 1), ctx);
      return found.map((line) => "- " + line).join("\n") || "No commits.";
    },
  });

  wilco.subagent({
    name: "release-notes",
    description: "Writes release notes from recent commits.",
    prompt: "Write short release notes for users from the recent commits. Leave out what they would not notice.",
    // What a tool runs must be within the agent's tools too.
    tools: ["recent_commits", "Bash(git log *)", "Read"],
    maxTurns: 8,
    timeoutSeconds: 300,
  });
}
