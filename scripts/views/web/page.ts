// The whole page, in one piece: its style and script are inside it, and its policy lets it load nothing else.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { ReportView } from "../report-view.ts";
import type { RunSource } from "../run-source.ts";
import { Markup, markup } from "./markup.ts";
import { overview, titleOf } from "./overview.ts";
import { taskPanel } from "./task-panel.ts";

/** For each handoff, gate log and diff. In a saved page, the tasks share SAVED_CHARS. */
export const MAX_FILE_CHARS = 400_000;
const SAVED_CHARS = 10_000_000;

const asset = (name: string) => readFileSync(new URL(name, import.meta.url), "utf8").replaceAll("\r\n", "\n");

/** report.html, which holds every task's panel. */
export async function savedPage(source: RunSource): Promise<string> {
  const view = source.report();
  const maxChars = Math.min(Math.floor(SAVED_CHARS / view.tasks.length), MAX_FILE_CHARS);
  const panels: Markup[] = [];
  for (const task of view.tasks)
    panels.push(
      markup`<template id="task:${task.id}">${taskPanel(task, await source.files(task.id, maxChars))}</template>`,
    );
  return page(view, panels);
}

/** With no `panels`, the page is live: it asks its server for them, and for what has changed. */
export function page(view: ReportView, panels?: Markup[]): string {
  const script = asset("page.js");
  const policy = [
    "default-src 'none'",
    `script-src 'sha256-${createHash("sha256").update(script).digest("base64")}'`,
    "style-src 'unsafe-inline'",
    "img-src data:",
    "base-uri 'none'",
    ...(panels ? [] : ["connect-src 'self'"]),
  ];
  return markup`<!doctype html>
    <html lang="en">
    <head>
      <meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <meta name="referrer" content="no-referrer">
      <link rel="icon" href="data:,">
      <title>${titleOf(view)}</title>
      <style>${new Markup(["page.css", "head.css", "gantt.css", "task-panel.css"].map(asset).join("\n"))}</style>
    </head>
    <body ${!panels && "data-live"}>
      <p id="offline" class="alert bad" role="alert" hidden></p>
      ${overview(view)}
      <dialog aria-labelledby="panel-title" tabindex="-1">
        <form method="dialog"><button aria-label="Close">✕</button></form>
        <div id="panel"></div>
      </dialog>
      ${panels}
      <script type="module">${new Markup(script)}</script>
    </body>
    </html>
  `.text;
}
