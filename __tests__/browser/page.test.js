import { pathToFileURL } from "node:url";
import { expect, test } from "@jest/globals";
import { Scratch, signal, until } from "../rig/scratch.js";
import { scriptedAgent, success } from "../rig/scripted-agent.js";
import { openTab } from "./chromium.js";

const SCRIPT = "<script>document.title = 'taken'</script>";
const NOTES = [
  SCRIPT,
  "</template><img src=x onerror=\"document.title = 'taken'\">",
  "[run](javascript:alert(1)) <javascript:alert(2)> ![pixel](data:image/png;base64,AAAA) [docs](https://example.com/docs)",
].join("\n\n");

async function expectPanelOfFirst(page) {
  const panel = page.getByRole("dialog", { name: "first" });
  await panel.getByText("Gate output").waitFor();
  const text = await panel.innerText();
  for (const part of [SCRIPT, "</template><img src=x", "[run](javascript:alert(1))", "CHECKED 1", `+${SCRIPT}`])
    expect(text).toContain(part);
  expect(await panel.locator("script, img").count()).toBe(0);
  const links = await panel.locator("a").evaluateAll((all) => all.map(({ href }) => href));
  expect([...new Set(links)]).toEqual(["https://example.com/docs"]);
  expect(await page.title()).toMatch(/^job: /);
}

test("the page follows a run from before its start, and report.html shows the same with no server", async () => {
  const box = new Scratch();
  const [firstMayEnd, secondMayEnd] = [signal(), signal()];
  const agent = await scriptedAgent(box, {
    async first(turn) {
      await firstMayEnd.opened;
      turn.write({ "page.html": `${SCRIPT}\n` });
      return success(NOTES);
    },
    async second(turn) {
      await secondMayEnd.opened;
      turn.write({ "second.txt": "two\n" });
    },
  });
  const tasks = [
    { name: "first", checks: ["echo CHECKED $(wc -l < page.html)"] },
    { name: "second", dependsOn: ["first"] },
  ];
  box.writePlan(tasks, { goal: `Ship ${SCRIPT}` });
  const web = box.start(["watch", "job", "--web"]);
  const url = await until(() => /^http\S+$/m.exec(web.output.stdout)?.[0]);
  const { page, requests, faults } = await openTab();
  const row = (id, state = "") => page.locator(`.row[data-task="${id}"]`).filter({ hasText: state });
  await page.goto(url);
  await page.locator("header").getByText("not started").waitFor();
  expect(await page.locator("header .goal").innerText()).toBe(`Ship ${SCRIPT}`);

  const run = box.start(["run", "job", ...agent.flags]);
  await row("first", "running").waitFor();
  firstMayEnd.open();
  await row("first", "accepted").click();
  await expectPanelOfFirst(page);

  // By keyboard alone: close it, move down, and open the next, whose panel then follows its task.
  await page.keyboard.press("Escape");
  await page.waitForURL((url) => !url.hash);
  await row("first").and(page.locator(":focus")).waitFor();
  await row("second", "running").waitFor();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog", { name: "second" }).getByText("No handoff yet.").waitFor();
  secondMayEnd.open();
  await page.getByRole("dialog").getByText("+two").waitFor();
  await page.keyboard.press("Escape");
  await page.locator("header").getByText("succeeded").waitFor();
  expect((await run.done).code).toBe(0);
  await page.keyboard.press("/");
  await page.keyboard.type("sec");
  expect(await page.locator("li:visible > .row .name").allInnerTexts()).toEqual(["second"]);
  expect(requests.filter((one) => !one.startsWith(url))).toEqual([]);
  expect(faults).toEqual([]);

  web.child.kill("SIGINT");
  expect((await web.done).code).toBe(0);
  await page.getByRole("alert").getByText("has lost").waitFor();

  const file = pathToFileURL((await box.cli(["report", "--html"])).stdout.trim()).href;
  const phone = await openTab({ viewport: { width: 360, height: 700 } });
  await phone.page.goto(file);
  const background = () => phone.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await phone.page.emulateMedia({ colorScheme: "dark" });
  expect(await background()).not.toBe(light);
  await phone.page.locator('.row[data-task="first"]').click();
  await expectPanelOfFirst(phone.page);
  const widths = await phone.page.locator("html, dialog").evaluateAll((all) => all.map((one) => one.scrollWidth));
  expect(widths).toEqual([360, 360]);
  expect([phone.requests, phone.faults]).toEqual([[file], []]);
});
