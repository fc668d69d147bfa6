// The page as a person uses it while the run goes on.
import { expect, test } from "@jest/globals";
import { Scratch, signal, until } from "../rig/scratch.js";
import { blocked, forever, plans, runPlan, scriptedAgent, success } from "../rig/scripted-agent.js";
import { openTab } from "./chromium.js";

async function openPage(box, options) {
  const web = box.start(["watch", "job", "--web"]);
  const tab = await openTab(options);
  await tab.page.goto(await until(() => /^http\S+$/m.exec(web.output.stdout)?.[0]));
  const row = (id, state = "") => tab.page.locator(`.row[data-task="${id}"]`).filter({ hasText: state });
  return {
    ...tab,
    row,
    panel: tab.page.getByRole("dialog"),
    next: tab.page.getByRole("region", { name: "Next step" }),
  };
}

const lines = (word, count) => Array.from({ length: count }, (_, index) => `${word} ${index}\n`).join("");
const topOf = async (locator) => Math.round((await locator.boundingBox()).y);

/** The least contrast of any text in sight with what is behind it, by WCAG's formula. */
const leastContrast = (page) =>
  page.evaluate(() => {
    const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    const luminance = (colors) => {
      for (const color of ["white", ...colors]) Object.assign(canvas, { fillStyle: color }).fillRect(0, 0, 1, 1);
      const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4);
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (one) => (one ? [...behind(one.parentElement), getComputedStyle(one).backgroundColor] : []);
    const hasText = (one) => [...one.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
    const ratios = [...document.body.querySelectorAll("*")]
      .filter((one) => hasText(one) && one.checkVisibility())
      .map((one) => luminance([getComputedStyle(one).color]) / luminance(behind(one)));
    return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
  });

test("a reader keeps their place, their selection and their focus while tasks move", async () => {
  const box = new Scratch();
  const [mayMend, mayEnd] = [signal(), signal()];
  const table = `| Case | Runs | Notes |\n|---|---|---|\n| quick | 128 | ${"a long remark ".repeat(40)} |`;
  const agent = await scriptedAgent(box, {
    async work(turn) {
      if (turn.number === 1) return (turn.write({ "说明.txt": lines("first", 200) }), success(table));
      await mayMend.opened;
      turn.write({ "说明.txt": lines("second", 300), ok: "" });
      return success(lines("- mended", 60));
    },
    later: (turn) => mayEnd.opened.then(() => turn.write({ "later.txt": "x" })),
  });
  const scopedGoal = `Do this:\n    indented step\n${"and more ".repeat(400)}THE END`;
  const spec = {
    brief: "The **brief**",
    acceptance: ["It is done"],
    checks: ["test -e ok"],
    pathsForbidden: ["docs/"],
  };
  const tasks = [
    { name: "work", scopedGoal, ...spec },
    { name: "later", dependsOn: ["work"] },
    { name: "last", dependsOn: ["work", "later"] },
  ];
  box.writePlan(tasks, { goal: "Line one\nLine two" });
  const run = box.start(["run", "job", ...agent.flags]);
  await agent.reaches("work", 2);
  const { page, row, panel, faults } = await openPage(box, { timezoneId: "Asia/Tokyo", locale: "en-US" });
  expect(await page.locator(".goal").innerText()).toBe("Line one\nLine two");
  expect(await page.locator(".log time").first().innerText()).toMatch(/GMT\+9$/);

  await page.keyboard.press("/");
  await page.keyboard.type("work");
  expect(await page.locator("li:visible > .row .name span").allInnerTexts()).toEqual(["work"]);
  await page.keyboard.press("Enter");
  await panel.getByText("THE END").waitFor();
  const text = await panel.innerText();
  for (const part of [scopedGoal, "The brief", "It is done", "test -e ok", "docs/", "说明.txt"])
    expect(text).toContain(part);
  const cell = panel.getByRole("cell", { name: "128" }).first();
  const lineCount = (element) => {
    const range = new Range();
    range.selectNodeContents(element);
    return range.getClientRects().length;
  };
  expect(await cell.evaluate(lineCount)).toBe(1);

  // A selection is dragged out of the panel, and the next attempt then ends.
  const line = panel.getByText("+first 100", { exact: true }).first();
  await line.evaluate((element) => element.scrollIntoView({ block: "center" }));
  const { x, y } = await line.boundingBox();
  await page.mouse.move(x + 200, y + 8);
  await page.mouse.down();
  await page.mouse.move(20, y + 8, { steps: 5 });
  await page.mouse.up();
  await line.click({ clickCount: 3 });
  const selected = () => page.evaluate(() => String(getSelection()));
  const before = [await topOf(line), await selected()];
  expect(before[1]).toContain("first 100");
  // As in a browser that does not hold a place by itself.
  await page.addStyleTag({ content: "* { overflow-anchor: none }" });
  mayMend.open();
  await panel.getByText("+second 299").waitFor();
  await panel.locator(".title").getByText("accepted").waitFor();
  expect([await topOf(line), await selected()]).toEqual(before);

  await page.goBack();
  await panel.waitFor({ state: "hidden" });
  await page.getByRole("searchbox").fill("");
  await row("last").click();
  await panel.getByText("waits for later").waitFor();
  await box.cli(["spawn", "job", "--name", "extra", "--goal", "More", "--depends-on", "last"]);
  const plan = JSON.parse(box.read(".orchestrate/job/plan.json"));
  plan.tasks[2].scopedGoal = "A new assignment";
  box.write({ ".orchestrate/job/plan.json": JSON.stringify(plan) });
  await panel.getByText("A new assignment").waitFor();
  await page.keyboard.press("Escape");
  await page.waitForURL((url) => !url.hash);

  await page.getByRole("searchbox").fill("active");
  await page.keyboard.press("ArrowDown");
  await row("later").and(page.locator(":focus")).waitFor();
  mayEnd.open();
  expect((await run.done).code).toBe(0);
  await page.locator("header").getByText("succeeded").waitFor();
  await page.getByRole("searchbox").and(page.locator(":focus")).waitFor();
  expect(faults).toEqual([]);
});

test("the page shows all that a task is told, and a failed check's output stays put through the next attempts", async () => {
  const box = new Scratch();
  const mayGoOn = signal();
  const agent = await scriptedAgent(box, {
    async work(turn) {
      if (turn.number > 1) await mayGoOn.opened;
      turn.write({ "out.txt": lines(`try ${turn.number} line`, 30), ...(turn.number === 3 && { ok: "" }) });
    },
  });
  box.writePlan([{ name: "work", checks: ["cat out.txt; test -e ok"] }], { notes: "Use tabs.", checks: ["true plan"] });
  const run = box.start(["run", "job", "--setup", "true setup", "--check", "true flag", ...agent.flags]);
  await agent.reaches("work", 2);
  const { page, row, panel } = await openPage(box);
  const shared = /true setup[^]*true flag[^]*true plan[^]*Use tabs\./;
  expect(await page.locator('[data-key="For every task"]').innerText()).toMatch(shared);

  await row("work").click();
  const failure = panel.locator(".proofs .output:visible");
  await failure.scrollIntoViewIfNeeded();
  const first = await failure.elementHandle();
  const before = [await topOf(first), await first.innerText()];
  expect(before[1]).toContain("try 1 line 29");
  mayGoOn.open();
  await panel.locator(".title").getByText("accepted").waitFor();
  expect([await topOf(first), await first.innerText()]).toEqual(before);
  expect((await run.done).code).toBe(0);

  await panel.getByRole("button", { name: "planner" }).click();
  expect(await page.getByRole("dialog", { name: "planner" }).innerText()).toMatch(shared);
});

test("on a phone, the first screen has the question, the cord, the dead engine and the command for each", async () => {
  const box = new Scratch();
  const agent = await scriptedAgent(box, {
    _root: (turn) => (turn.number === 1 ? blocked("Tabs or spaces?") : (plans(["a"])(turn), success("Tabs it is."))),
    a: forever,
  });
  await box.cli(["kickoff", "Do the job", "--name", "job", "--wait", ...agent.flags]);
  const viewport = { width: 360, height: 640 };
  const { page, row, next } = await openPage(box, { viewport, permissions: ["clipboard-read", "clipboard-write"] });
  const firstScreenHas = async (...texts) => {
    for (const text of texts) expect(await topOf(next.getByText(text).first())).toBeLessThan(viewport.height - 40);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(viewport.width);
  };
  await firstScreenHas("Tabs or spaces?", "orchestrate steer job");
  await next.getByRole("button", { name: "Copy: To answer" }).click();
  const copied = await until(() => page.evaluate(() => navigator.clipboard.readText()));
  expect(copied).toBe('orchestrate steer job "<your answer>"');

  await box.cli(["steer", "job", "Tabs"]);
  await page.getByRole("region", { name: "Steers" }).getByText("Tabs it is.").waitFor();
  await row("a", "running").waitFor();
  await box.cli(["andon", "raise", "--reason", "Wrong schema"]);
  await firstScreenHas("Wrong schema", "orchestrate andon clear");
  expect(await page.locator("header .state").innerText()).toContain("paused");

  await box.cli(["andon", "clear"]);
  process.kill(JSON.parse(box.read(".orchestrate/job/owner.json")).pid, "SIGKILL");
  await firstScreenHas("Its engine is gone", /^orchestrate resume job$/);
  await row("a", "stopped").waitFor();
  expect(await page.getByRole("region", { name: "Attention" }).count()).toBe(0);
});

test("a failed run shows each output and diff, legibly; a new run of its name replaces it, and a finding leads to its diff", async () => {
  const box = new Scratch();
  box.writePlan(["gives-up", "crashes"]);
  await runPlan(box, {
    "gives-up": (turn) => (turn.write({ "half.txt": "half done\n" }), blocked("No key.")),
    crashes: (turn) => (
      turn.write({ "part.txt": "a part\n" }),
      { code: 1, stderr: `${lines("noise", 80)}the cause\n` }
    ),
  });
  const { page, panel, next } = await openPage(box);
  const failures = page.getByRole("region", { name: "What failed" });
  await next.getByText("orchestrate respawn job gives-up").waitFor();
  for (const [id, parts] of [
    ["gives-up", ["+half done"]],
    ["crashes", ["+a part", "noise 0\n"]],
  ]) {
    await failures.getByRole("link", { name: id }).click();
    await page.getByRole("dialog", { name: id }).waitFor();
    for (const part of parts) expect(await panel.innerText()).toContain(part);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      expect(await leastContrast(page)).toBeGreaterThanOrEqual(4.5);
    }
    await page.mouse.click(10, 300);
    await page.waitForURL((url) => !url.hash);
  }

  await box.cli(["clean", "job", "--branches", "--force"]);
  box.sh("rm -rf .orchestrate/job");
  await page.getByRole("alert").getByText("has been removed").waitFor();
  box.writePlan(["ci"]);
  const files = {
    ".aaa": lines("filler", 200),
    ".github/workflows/ci.yml": "on: push\n",
    "z.txt": lines("filler", 200),
  };
  await runPlan(box, { ci: (turn) => turn.write(files) }, ["--check", "echo the goal is unmet; test -e goal"]);
  await failures.locator("pre").getByText("the goal is unmet").waitFor();
  await page.waitForFunction(() => document.title === "job: failed, 1/1 accepted");

  await page.getByRole("region", { name: "Grade" }).getByRole("link", { name: ".github/workflows/ci.yml" }).click();
  const added = panel.getByText("+on: push");
  await added.waitFor();
  expect(await topOf(added)).toBeLessThan(200);
});
