#!/usr/bin/env node
import { ensureDependencies } from "./dependencies.js";

await ensureDependencies();
await import("./register.js");
await import("../scripts/cli.ts");
