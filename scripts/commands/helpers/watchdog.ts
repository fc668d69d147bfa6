// The program that an engine's watchdog becomes when the engine dies.
import { watchOver } from "../../process/watchdog.ts";

const [records = "", pid, started = ""] = process.argv.slice(2);
await watchOver(records, { pid: Number(pid), started });
