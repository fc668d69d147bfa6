// The real agent programs under the real engine. Only the model is scripted.
import { describe, expect, test } from "@jest/globals";
import { allowNpm } from "../install/npm-access.js";
import { Scratch, signal, until } from "../rig/scratch.js";
import { success } from "../rig/scripted-agent.js";
import { installAgent, link, PROGRAMS } from "./programs.js";
import { commit, httpError, planner, scriptedModel, TOKENS } from "./scripted-model.js";

const TIER = process.env.TEST_SANDBOX ?? "bubblewrap";

const RATE_LIMIT = httpError(429, "rate_limit_error", "Slow down");
const BAD_KEY = httpError(401, "authentication_error", "invalid x-api-key");
const SERVER_ERROR = httpError(500, "api_error", "Internal server error");

async function prepare(name, script) {
  const box = new Scratch({ sandbox: TIER });
  box.env.ORCHESTRATE_BACKOFF_MS = "10";
  const model = await scriptedModel(script);
  installAgent(box, name, model);
  return { box, model };
}

describe.each(Object.keys(PROGRAMS))("%s", (name) => {
  test("takes a goal through a planner, two workers, a subplanner, a follow-up and a model error", async () => {
    const { box, model } = await prepare(name, {
      _root: planner({ name: "greeting", checks: ["grep -x hello greeting.txt"] }, "limited", {
        name: "docs",
        type: "subplanner",
      }),
      greeting: ({ number }) => [commit("greeting.txt", number === 1 ? "helo" : "hello"), success("Greeted.")],
      limited: ({ number }) => (number === 1 ? [RATE_LIMIT] : [commit("limited.txt", "late"), success()]),
      docs: planner("page"),
      "docs.page": () => [{ run: 'echo page > page.md; echo shot > "$ORCHESTRATE_ARTIFACTS/shot.txt"' }, success()],
    });

    const { code, stdout, stderr } = await box.cli(["kickoff", "Do the job", "--name", "job", "--wait"]);

    expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining(`agent: ${name} (the only`) });
    expect(stdout).toContain("All of it is done.");
    expect(box.resultFiles()).toEqual(["README.md", "greeting.txt", "limited.txt", "page.md"]);
    expect(box.resultFile("greeting.txt")).toBe("hello");
    // The engine commits what is left, so only the subject shows that the agent's own `git commit` worked.
    expect(box.git("log", "--format=%s", "orch/job/_result")).toContain("Write limited.txt");
    expect(box.read(".orchestrate/job/logs/turns/docs.page/1/artifacts/shot.txt")).toBe("shot\n");
    expect(box.read(".orchestrate/job/logs/turns/greeting/2/answer.md").trim()).toBe(success("Greeted.").trim());
    expect(box.read(".orchestrate/job/logs/turns/greeting/2/transcript.jsonl")).toContain("turn 2 of greeting;");

    const followUp = model.of("greeting")[1];
    expect(followUp.history).toContain("You are the worker `greeting`");
    expect(followUp.prompt).toContain("Your work was sent back");
    expect(followUp.prompt).not.toContain("You are the worker");
    expect(model.of("_root").at(-1).history).toContain("Planned.");

    // OpenCode passes on the words of an error, and not its status.
    const cause = name === "opencode" ? /^network/ : /^rate-limit/;
    expect(box.eventsOf("turn_requeued", "limited")).toMatchObject([{ note: expect.stringMatching(cause) }]);

    // Both turns make three calls, so they must count the same, though the second reopens the first's session.
    expect(model.of("greeting").map(({ calls }) => calls)).toEqual([3, 3]);
    const [first, second] = box.eventsOf("turn_ended", "greeting").map(({ usage }) => usage);
    // OpenCode counts only its last call, so its tokens are left out.
    const calls = (tokens) => (name === "opencode" ? null : 3 * tokens);
    expect(first).toMatchObject({ inputTokens: calls(TOKENS.input), outputTokens: calls(TOKENS.output) });
    expect(second).toEqual({ ...first, costUsd: first.costUsd && expect.closeTo(first.costUsd, 8) });
    expect(first.costUsd > 0).toBe(name === "claude" || name === "opencode");
    expect(first.estimatedUsd > 0).toBe(name === "codex" || name === "gemini");
  });

  test.each(["SIGINT", "SIGKILL"])("goes on in its own conversation after %s and resume", async (signalName) => {
    const held = signal();
    const { box, model } = await prepare(name, {
      slow: ({ number }) =>
        number === 1
          ? [{ run: "echo half > half.txt; echo remember-$((6 * 7))" }, held.opened]
          : [commit("rest.txt", "rest"), success()],
    });
    box.writePlan(["slow"]);
    const first = box.start(["run", "job"]);
    await until(() => model.of("slow")[0]?.outputs.length === 1);
    await until(
      () => box.sh("grep -rls remember-42 ~ --include=*.jsonl --include=opencode.db* || true"),
      "the agent to save its session",
    );
    first.child.kill(signalName);
    await first.done;
    held.open(SERVER_ERROR);

    const { code, stderr } = await box.cli(["resume", "job"]);

    expect({ code, stderr }).toMatchObject({ code: 0 });
    expect(box.resultFiles()).toEqual(["README.md", "half.txt", "rest.txt"]);
    const forgets = name === "gemini" && signalName === "SIGINT";
    expect(model.of("slow")[1].history.includes("remember-42")).toBe(!forgets);
    expect(model.of("slow")[1].prompt).toContain("Your turn was stopped");
    // Codex tells its tokens only at the end. Claude and OpenCode count the killed turn in their next total.
    const [killed] = box.eventsOf("turn_ended", "slow");
    if (signalName === "SIGKILL") expect(killed.usage.estimatedUsd > 0).toBe(name === "codex" || name === "gemini");
  });

  test("retries a server error, pauses on a bad key, and uses the model that is asked for", async () => {
    const workerModel = { claude: "haiku", codex: "gpt-5.5", gemini: "gemini-2.5-pro", opencode: "mock/second" }[name];
    const { box, model } = await prepare(name, {
      one: ({ number }) => [[SERVER_ERROR], [BAD_KEY]][number - 1] ?? [commit("one.txt", "one"), success()],
    });
    box.writePlan(["one"]);

    const paused = await box.cli(["run", "job", "--worker-model", workerModel]);
    expect(paused).toMatchObject({ code: 3 });
    // Codex calls every server error high demand.
    const causes = [name === "codex" ? "overload" : "network", "auth"];
    expect(box.eventsOf("turn_requeued", "one").map(({ note }) => note.split(":")[0])).toEqual(causes);

    const refused = await box.cli(["resume", "job", "--worker-model", "no-such-thing"]);
    expect(refused).toMatchObject({ code: 3, stdout: expect.stringMatching(/one: model: .*no-such-thing/) });

    expect(await box.cli(["resume", "job", "--worker-model", workerModel])).toMatchObject({ code: 0 });
    expect(model.of("one").map((turn) => turn.model)).toEqual(
      Array(3).fill(expect.stringContaining(workerModel.split("/").at(-1))),
    );
  });
});

test.each(["claude", "codex"])(
  "%s runs as the installed program, through an adapter that npx fetches",
  async (name) => {
    const box = new Scratch({ tools: ["npm", "npx"], sandbox: TIER });
    allowNpm(box, { sharesCache: false });
    const model = await scriptedModel({
      one: () => [{ run: 'echo "omit=$npm_config_omit" > one.txt' }, success()],
    });
    link(box, name, PROGRAMS[name].cli);
    PROGRAMS[name].configure(box, model.url);
    box.writePlan(["one"]);

    const { code, stderr } = await box.cli(["run", "job"]);

    expect({ code, stderr }).toMatchObject({ code: 0, stderr: expect.stringContaining("from npx") });
    // npx's flags must not reach the agent's own `npm install`.
    expect(box.resultFile("one.txt")).toBe("omit=");
  },
);
