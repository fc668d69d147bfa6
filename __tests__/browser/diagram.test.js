import { fileURLToPath } from "node:url";
import { expect, test } from "@jest/globals";
import MarkdownIt from "markdown-it";
import { reportMarkdown } from "../../scripts/views/report-markdown.ts";
import { MadeUpRun, numbered } from "../rig/made-up-run.js";
import { openTab } from "./chromium.js";

const GOALS = [
  `Say "hi" to O'Brien`,
  "a[0] (b) {c} |d| --> end;",
  "first\nsecond\r\nend",
  "把报告翻译成中文 🚀",
  "<img src=x onerror=alert(1)> &amp; #35; <b>b</b>",
  "```\n%%{init: {'theme':'dark'}}%% `x` **y** \\n",
  "style t0 fill:#f00; classDef a",
  "1. costs $$5$$, fa:fa-car",
  "- a list",
];

test("Mermaid draws the report's diagram, with every text as it was given", async () => {
  const { page } = await openTab();
  await page.addScriptTag({
    path: fileURLToPath(new URL("node_modules/mermaid/dist/mermaid.min.js", import.meta.url)),
  });
  const draw = (code) =>
    page.evaluate(async (code) => {
      await globalThis.mermaid.parse(code);
      document.body.innerHTML = (await globalThis.mermaid.render("drawing", code)).svg;
      const labels = [...document.querySelectorAll(".node")].map((node) => node.textContent.replace(/\s|\u200B/g, ""));
      return { labels, edges: document.querySelectorAll(".flowchart-link").length };
    }, code);
  const diagramOf = (run) =>
    new MarkdownIt().parse(reportMarkdown(run.source.report()), {}).find(({ info }) => info === "mermaid").content;
  await expect(draw("flowchart LR\n  a --> end")).rejects.toThrow(/`end` is a keyword/);

  const tasks = ["end", { name: "graph", dependsOn: ["end"] }, { name: "o-x", verifies: "graph" }, `"名" [x]`];
  for (const goal of GOALS) {
    const { labels, edges } = await draw(diagramOf(new MadeUpRun(tasks, { goal })));
    // Mermaid wraps lines where it likes, so spaces are not compared.
    expect(labels).toEqual([
      `${goal.replace(/\s/g, "")}planner,stopped`,
      "endworker,pending",
      "graphworker,pending",
      "o-xverifier,pending",
      `"名"[x]worker,pending`,
    ]);
    expect(edges).toBe(6);
  }

  const entangled = numbered(200).map((name, index) => ({ name, dependsOn: numbered(index) }));
  const { labels } = await draw(diagramOf(new MadeUpRun(entangled)));
  expect(labels).toHaveLength(41);
  expect(labels).toContain("161moretasks");
});
