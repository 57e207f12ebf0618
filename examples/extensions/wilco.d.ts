// Types for Wilco's extensions. Keep this file beside yours, and start yours with:
//
//   // @ts-check
//   /** @param {import("./wilco").Wilco} wilco */
//   export function setup(wilco) {}

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };
export type Role = "user" | "approver" | "admin";
type Later<T> = T | Promise<T>;

/** What setup is given. Its methods work only while setup runs. */
export interface Wilco {
  /** The file's name, without its ending. */
  readonly name: string;
  /** Adds fixed text to the system prompt. */
  instructions(text: string): void;
  tool<Input = any>(tool: Tool<Input>): void;
  command(command: Command): void;
  subagent(agent: Subagent): void;
  /** Decides at the start of a turn which tools the model has. It cannot make calls. */
  filterTools(keep: (tool: string, ctx: QuietContext) => Later<boolean>): void;

  /** Before the model reads a message. A string is told to it too; a throw drops the message. */
  on(hook: "beforeRun", run: (event: { text: string; from: User }, ctx: Context) => Later<string | void>): void;
  /** Before each model request. A string, or a throw, is appended to the conversation. */
  on(hook: "beforeRequest", run: (event: { step: number }, ctx: Context) => Later<string | void>): void;
  /** After each reply. A string, or a throw, goes to the model with its next request. */
  on(hook: "afterReply", run: (event: Reply, ctx: Context) => Later<string | void>): void;
  /** Before the gate decides. A throw blocks the call. Nothing here can allow one. */
  on(hook: "beforeTool", run: (event: ToolUse, ctx: Context) => Later<Verdict | void>, only?: Only): void;
  /** After a call has run, or only after one that failed. A string replaces its result; a throw withholds it. */
  on(hook: "afterTool" | "toolError", run: (event: ToolUse & Result, ctx: Context) => Later<string | void>, only?: Only): void;
  /** When the model has given its answer. A throw sends it back to work. */
  on(hook: "afterRun", run: (event: Reply, ctx: Context) => Later<void>): void;
  /** Once, when a turn ends in any way. It cannot make calls. */
  on(hook: "close", run: (event: { outcome: "done" | "stopped" | "failed" }, ctx: QuietContext) => Later<void>): void;
}

export interface Tool<Input> {
  name: string;
  description: string;
  /** A JSON Schema with type "object". Input is checked against it before run. */
  schema?: { type: "object"; [keyword: string]: unknown };
  /** Leaves the tool out of requests until the model looks it up with ToolSearch. */
  deferred?: boolean;
  /** Anything but a string is sent as JSON. A throw is a correction for the model. */
  run(input: Input, ctx: Context): unknown;
}

export interface Command {
  name: string;
  description?: string;
  /** The least role that may use it. */
  role?: Role;
  /** A string is posted as Markdown. A throw is shown as an error. */
  run(args: string, ctx: Context): Later<string | void>;
}

export interface Subagent {
  name: string;
  description: string;
  prompt: string;
  /** Left out, it has its parent's. */
  tools?: string[];
  disallowedTools?: string[];
  model?: string;
  thinking?: string;
  permissionMode?: "plan" | "manual" | "code-only" | "auto";
  maxTurns?: number;
  /** In tokens. */
  maxContext?: number;
  timeoutSeconds?: number;
  background?: boolean;
  isolation?: "worktree" | "remote";
}

export interface User {
  /** Such as "slack:U01". */
  id: string;
  /** Chosen by the person, so no proof of who they are. */
  name: string;
  role: Role;
}

export interface Reply {
  step: number;
  text: string;
  /** The tools that it calls. */
  tools: string[];
}

export interface ToolUse {
  tool: string;
  input: Record<string, any>;
}

export interface Result {
  ok: boolean;
  text: string;
}

export interface Verdict {
  /** Replaces the input. The other hooks and the gate then decide on it. */
  input?: Record<string, any>;
  /** Puts up a card with this reason, in every mode. */
  ask?: string;
}

export interface Only {
  /** Names, or patterns such as "mcp__*". */
  tools?: string[];
}

export interface QuietContext {
  readonly thread: string;
  readonly channel: string;
  readonly mode: "plan" | "manual" | "code-only" | "auto";
  readonly agent?: string;
  readonly isSubagent: boolean;
  /** Whoever began the turn. */
  readonly user: User;
  /** This extension's data in this thread, 16 KiB at most. */
  readonly state: {
    get<T = any>(key: string): T | undefined;
    /** null or undefined deletes the key. */
    set(key: string, value: Json | undefined): void;
  };
  notify(text: string, level?: "info" | "warning" | "error"): void;
  /** Asks every worker to read its files again. The fleet grants one such request a minute. */
  reload(): void;
}

/** Each call goes through the gate. It rejects if it was not run, or if its outcome is unknown. */
export interface Context extends QuietContext {
  /** Runs Bash. output has both streams; code is null after a time-out, which is in milliseconds. */
  exec(command: string, options?: { timeout?: number; hosts?: string[] }): Promise<{ ok: boolean; code: number | null; output: string }>;
  /** Runs WebFetch: a GET that gives HTML as Markdown, and other text as it is. */
  fetch(url: string): Promise<Result>;
  /** Runs another of Wilco's tools, such as Read or Grep. */
  call(tool: string, input?: Record<string, unknown>): Promise<Result>;
}
