// Runs every *.check.mjs in this folder.
import { readdirSync } from "node:fs";

for (const name of readdirSync(new URL(".", import.meta.url))) {
  if (name.endsWith(".check.mjs")) await import(`./${name}`);
}
console.log("all checks passed");
