#!/usr/bin/env node
import { compiledEntry } from "./compile.js";
import { ensureDependencies } from "./dependencies.js";

await ensureDependencies();
const entry = await compiledEntry();
if (!entry) await import("./register.js");
await import(entry ?? "../scripts/cli.ts");
