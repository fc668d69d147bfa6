#!/usr/bin/env node
import { load } from "./compile.js";
import { ensureDependencies } from "./dependencies.js";

await ensureDependencies();
await load("cli");
