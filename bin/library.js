// What `import "orchestrate"` loads. Its types are in library.d.ts, and its code is in scripts/index.ts.
import { load } from "./compile.js";

export const { listRuns, openRun, startRun } = await load("index");
