import { describeChoices, selectModel } from "../backends/cursor/models.ts";
import { Service } from "../backends/cursor/service.ts";
import { keysFor } from "../runs/settings.ts";
import { readConfig } from "../store/settings.ts";
import { checkoutRoot } from "../store/workspace.ts";
import { EXIT } from "../util/errors.ts";
import { print, printJson } from "./output.ts";

export async function models(names: string[], flags: { check?: boolean; json?: boolean }): Promise<void> {
  const root = checkoutRoot(".");
  const listed = await new Service(keysFor(root).CURSOR_API_KEY).models();
  if (names.length === 0 && !flags.check) {
    if (flags.json) return printJson(listed);
    const lines = listed.map((model) => {
      const aliases = model.aliases?.length ? `also ${model.aliases.join(", ")}` : "";
      return `- \`${model.id}\`: ${[model.displayName, aliases, describeChoices(model)].filter(Boolean).join("; ")}`;
    });
    return print(lines.join("\n") || "The account has no models.");
  }

  const configured = async () => Object.values((await readConfig(root)).models ?? {});
  const asked = names.length > 0 ? names : [...listed.map(({ id }) => id), ...(await configured())];
  const results = [...new Set(asked)].map((name) => ({ name, selection: selectModel(listed, name) }));
  if (results.some(({ selection }) => "error" in selection)) process.exitCode = EXIT.failed;
  if (flags.json) return printJson(results.map(({ name, selection }) => ({ name, ...selection })));
  for (const { name, selection } of results)
    print("error" in selection ? `[FAIL] ${name}: ${selection.error}` : `[OK] ${name} -> ${JSON.stringify(selection)}`);
}
