// Rewrites the JSON Schemas in this folder: `npm run schemas`.
import { writeFileSync } from "node:fs";
import { Plan } from "../scripts/model/schemas/plan.ts";
import { State } from "../scripts/model/schemas/state.ts";
import { FleetMessages } from "../scripts/model/schemas/turn.ts";
import { configSchema } from "../scripts/model/settings.ts";

const schemas = { plan: Plan, state: State, config: configSchema(), fleet: FleetMessages };

for (const [name, schema] of Object.entries(schemas)) {
  const document = { $schema: "http://json-schema.org/draft-07/schema#", ...schema };
  writeFileSync(new URL(`${name}.schema.json`, import.meta.url), `${JSON.stringify(document, null, 2)}\n`);
}
