// The model behind a real agent program: aimock on loopback, answering from the test's script.
import { LLMock } from "@copilotkit/aimock";
import { shellWord } from "../../scripts/util/text.ts";
import { onCleanup, task } from "../rig/scratch.js";
import { success } from "../rig/scripted-agent.js";

/** Every model call reports this usage, so that a turn's total follows from its number of calls. */
export const TOKENS = { input: 1000, output: 100 };

const SHELL_TOOLS = {
  Bash: (command) => ({ command }),
  exec_command: (cmd) => ({ cmd, yield_time_ms: 30_000 }),
  bash: (command) => ({ command, description: "Run it" }),
  run_shell_command: (command) => ({ command }),
};
const USAGE = {
  input_tokens: TOKENS.input,
  output_tokens: TOKENS.output,
  prompt_tokens: TOKENS.input,
  completion_tokens: TOKENS.output,
  promptTokenCount: TOKENS.input,
  candidatesTokenCount: TOKENS.output,
};

const plan = (...tasks) => ({
  run: `echo ${shellWord(JSON.stringify({ goal: "Do the job", tasks: tasks.map(task) }))} > "$ORCHESTRATE_PLAN"`,
});
export const planner =
  (...tasks) =>
  ({ number }) =>
    number === 1 ? [plan(...tasks), "Planned."] : [success("All of it is done.")];
export const commit = (file, text) => ({
  run: `echo ${text} > ${file} && git add ${file} && git commit -m "Write ${file}"`,
});
export const httpError = (status, type, message) => ({ status, error: { type, code: type, message } });

const passes = () => ["## Verification\nunit-test-verified\n"];

const textOf = ({ content }) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");
const isPrompt = (message) => message.role === "user" && /^## Your (final message|turn)$/m.test(textOf(message));

/**
 * `script` maps a task id to a function of its turn, which returns the turn's steps: `{ run }` for a shell line,
 * `{ status, error }` for a failed call, a promise to hold the call, and last the final message.
 * An audit with no entry passes. The model learns whose turn it is by running a command, as a real one could.
 */
export async function scriptedModel(script) {
  const turns = [];
  const mock = new LLMock({ port: 0, host: "127.0.0.1" });
  mock.on({ predicate: () => true }, async ({ messages, tools = [], model }) => {
    if (model === "no-such-thing") return httpError(404, "NOT_FOUND", `models/${model} is not found`);
    const shell = tools.map((tool) => tool.function.name).find((name) => Object.hasOwn(SHELL_TOOLS, name));
    // Agents also ask for titles and summaries.
    if (!shell) return { content: "Aside" };
    const run = (line) => ({
      content: "Working on it.",
      toolCalls: [{ name: shell, arguments: JSON.stringify(SHELL_TOOLS[shell](line)) }],
      usage: USAGE,
    });

    const at = messages.findLastIndex(isPrompt);
    // After a failed turn, Claude sends that turn's last tool result in one message with the new prompt.
    const answered = messages.findIndex(({ role }, index) => index > at && role === "assistant");
    const results = answered === -1 ? [] : messages.slice(answered).filter(({ role }) => role === "tool");
    if (results.length === 0) return run('echo "turn $ORCHESTRATE_TURN of $ORCHESTRATE_TASK;"');
    const [, number, task] = /turn (\d+) of ([\w.-]+);/.exec(textOf(results[0]));
    let turn = turns.find((one) => one.task === task && one.number === Number(number));
    if (!turn) {
      const history = messages.slice(0, at).map(textOf).join("\n");
      turn = { task, number: Number(number), model, prompt: textOf(messages[at]), history, calls: 1 };
      turn.steps = { _audit: passes, ...script }[task](turn);
      turns.push(turn);
    }
    turn.calls += 1;
    turn.outputs = results.slice(1).map(textOf);
    const step = await turn.steps[results.length - 1];
    if (typeof step === "string") return { content: step, usage: USAGE };
    return step.run ? run(step.run) : step;
  });
  await mock.start();
  onCleanup(() => mock.stop());
  return { url: mock.url, of: (task) => turns.filter((turn) => turn.task === task) };
}
