#!/usr/bin/env node
import { load } from "./compile.js";
import { ensureDependencies } from "./dependencies.js";

await ensureDependencies();
const { finished } = await load("cli");
await finished;
