import { writeWhole } from "../store/files.ts";
import { reportMarkdown } from "../views/report-markdown.ts";
import { print, printJson } from "./output.ts";
import { openSource } from "./wiring/open-source.ts";

export async function report(
  run: string | undefined,
  flags: { html?: boolean; stdout?: boolean; json?: boolean },
): Promise<void> {
  const source = await openSource(run);
  if (flags.json) return printJson(source.report());
  const text = flags.html ? (await import("../views/web/page.ts")).savedPage(source) : reportMarkdown(source.report());
  if (flags.stdout) return void process.stdout.write(text);
  const path = source.workspace.file(flags.html ? "report.html" : "report.md");
  writeWhole(path, text);
  print(path);
}
