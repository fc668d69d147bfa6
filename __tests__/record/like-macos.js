// A preload under which a process has no /proc and hears nothing from `fs.watch`, which on macOS drops events. Each
// start of `ps` adds a byte to the file PS_LOG.
import childProcess from "node:child_process";
import { EventEmitter } from "node:events";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const { existsSync } = fs;
const { execFileSync } = childProcess;
const hasProc = existsSync("/proc/self/stat");

/** As macOS's `ps` prints it, for the scratch folder's processes alone. Linux's has other flags, and may be missing. */
function psLine(pid) {
  try {
    const [stat, environment] = ["stat", "environ"].map((name) => fs.readFileSync(`/proc/${pid}/${name}`, "latin1"));
    const [state, parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (!environment.includes(`HOME=${process.env.HOME}\0`)) return "";
    return `${pid} ${parent} ${group} ${state} Thu Jan  1 00:00:01 1970 program ${environment.replace(/\s|\0/g, " ")}\n`;
  } catch {
    return "";
  }
}

fs.watch = () => new EventEmitter();
fs.existsSync = (path) => !String(path).startsWith("/proc/") && existsSync(path);
childProcess.execFileSync = (command, args, options) => {
  if (command !== "ps") return execFileSync(command, args, options);
  if (process.env.PS_LOG) fs.appendFileSync(process.env.PS_LOG, ".");
  if (!hasProc) return execFileSync(command, args, options);
  return (args[0] === "-p" ? [args[1]] : fs.readdirSync("/proc").filter(Number)).map(psLine).join("");
};
syncBuiltinESMExports();
